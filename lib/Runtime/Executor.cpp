// One thread takes the batches in turn. A lane waits for each call before it
// starts the next, so a fault is blamed on the right call, and whatever has not
// started can still be cancelled.

#include "KGen/Runtime/Executor.h"

#include "Lane.h"
#include "llvm/Support/ThreadPool.h"
#include <atomic>
#include <cmath>
#include <numeric>

using namespace llvm;

namespace kgen {

using Seconds = Device::Seconds;

namespace {

/// Shared with the handles, which may outlive the executor.
class Tally {
public:
  void count(Expected<Seconds> &result) {
    std::scoped_lock lock(mutex);
    if (!result) {
      ++statistics.failed;
      return;
    }
    bool isFirst = statistics.succeeded++ == 0;
    statistics.total += *result;
    statistics.min = isFirst ? *result : std::min(statistics.min, *result);
    statistics.max = std::max(statistics.max, *result);
  }

  void countCancelled() {
    std::scoped_lock lock(mutex);
    ++statistics.cancelled;
  }

  ExecutorStatistics get() const {
    std::scoped_lock lock(mutex);
    return statistics;
  }

  void reset() {
    std::scoped_lock lock(mutex);
    statistics = {};
  }

private:
  mutable std::mutex mutex;
  ExecutorStatistics statistics;
};

struct Batch {
  std::vector<Call> calls;
  BatchOptions options;
  std::vector<Execution> executions;
  std::unique_ptr<Marker> marker;
  std::atomic<size_t> next = 0;
  std::atomic<bool> isStopped = false;
};

} // namespace

struct Executor::State {
  State(Device &device, unsigned streams)
      : device(device), helpers(hardware_concurrency(streams)) {}

  Expected<std::unique_ptr<Marker>> mark(Stream stream) const {
    auto *gpu = dynamic_cast<GpuDevice *>(&device);
    return gpu ? gpu->mark(stream) : nullptr;
  }

  void run(Batch &batch);
  void drain(Batch &batch, Lane &lane);

  Device &device;
  std::vector<Lane> lanes;
  std::shared_ptr<Tally> tally = std::make_shared<Tally>();
  std::atomic<bool> isClosing = false;
  /// Last, so that their threads end before the rest is destroyed.
  StdThreadPool helpers;
  StdThreadPool dispatcher{hardware_concurrency(1)};
};

void Executor::State::drain(Batch &batch, Lane &lane) {
  for (size_t at = batch.next++; at < batch.calls.size(); at = batch.next++) {
    if (isClosing || batch.isStopped)
      batch.executions[at]->cancel();
    batch.executions[at]->run([&] {
      Expected<Seconds> time = lane.run(batch.calls[at], batch.marker.get());
      tally->count(time);
      if (!time && batch.options.stopsAtError)
        batch.isStopped = true;
      return time;
    });
  }
}

void Executor::State::run(Batch &batch) {
  if (batch.options.isConcurrent)
    for (Lane &lane : drop_begin(lanes))
      helpers.async([&] { drain(batch, lane); });
  drain(batch, lanes.front());
  helpers.wait();
}

Executor::Executor(std::unique_ptr<State> state) : state(std::move(state)) {}

Executor::~Executor() { state->isClosing = true; }

static Error checkRange(StringRef what, int64_t count, int64_t most) {
  if (1 <= count && count <= most)
    return Error::success();
  return badInput("the count of " + what + " must be from 1 to " + Twine(most) +
                  ", but is " + Twine(count));
}

Expected<std::unique_ptr<Executor>> Executor::create(Device &device,
                                                     int64_t streams) {
  if (Error error = checkRange("streams", streams, mostStreams))
    return error;
  auto state = std::make_unique<State>(device, streams);
  while (std::ssize(state->lanes) < streams) {
    Expected<Lane> lane = Lane::open(device);
    if (!lane)
      return lane.takeError();
    state->lanes.push_back(std::move(*lane));
  }
  return std::unique_ptr<Executor>(new Executor(std::move(state)));
}

std::vector<Execution> Executor::submitBatch(std::vector<Call> calls,
                                             BatchOptions options,
                                             Stream after) {
  auto batch = std::make_shared<Batch>(std::move(calls), options);
  while (batch->executions.size() < batch->calls.size())
    batch->executions.push_back(std::make_shared<Pending<Seconds>>(
        Ticket::Cancellable::UntilStarted,
        [tally = state->tally] { tally->countCancelled(); }));

  if (Error error = state->mark(after).moveInto(batch->marker)) {
    Failure failure = takeFailure(std::move(error));
    for (const Execution &execution : batch->executions)
      execution->run([&] {
        Expected<Seconds> failed = make_error<Failure>(failure);
        state->tally->count(failed);
        return failed;
      });
  } else {
    state->dispatcher.async([&shared = *state, batch] { shared.run(*batch); });
  }
  return batch->executions;
}

Execution Executor::submit(Call call, Stream after) {
  return submitBatch({std::move(call)}, {}, after).front();
}

Expected<Seconds> Executor::execute(Call call, Stream after) {
  return submit(std::move(call), after)->get();
}

static Profile summarize(ArrayRef<Seconds> times,
                         const ProfileOptions &options) {
  Seconds mean =
      std::accumulate(times.begin(), times.end(), Seconds()) / times.size();
  double squares = 0;
  for (Seconds time : times)
    squares += std::pow((time - mean).count(), 2);
  return {.mean = mean,
          .min = *min_element(times),
          .max = *max_element(times),
          .deviation = Seconds(std::sqrt(squares / double(times.size()))),
          .bytesPerSecond = options.bytes / mean.count(),
          .flopsPerSecond = options.flops / mean.count()};
}

Expected<Profile> Executor::profile(const Call &call,
                                    const ProfileOptions &options,
                                    Stream after) {
  if (Error error =
          checkRange("iterations", options.iterations, mostIterations))
    return error;
  Expected<std::unique_ptr<Marker>> marker = state->mark(after);
  if (!marker)
    return marker.takeError();
  auto measure = [&]() -> Expected<Profile> {
    Lane &lane = state->lanes.front();
    if (Error error = lane.run(call, marker->get()).takeError())
      return error;
    Expected<std::vector<Seconds>> times =
        lane.repeat(call, options.iterations);
    if (!times)
      return times.takeError();
    return summarize(*times, options);
  };
  Pending<Profile> pending(Ticket::Cancellable::UntilStarted);
  state->dispatcher.async([&] { pending.run(measure); }).wait();
  return pending.get();
}

ExecutorStatistics Executor::getStatistics() const {
  return state->tally->get();
}

void Executor::resetStatistics() { state->tally->reset(); }

} // namespace kgen
