// When a ring's kernel runs.
//
// The kernel leaves whenever it likes, and says so afterwards. No message is
// lost by that, since the queue outlives it: every sender, every waiting
// receiver and the watchdog launch it again if it has left with work pending.

#include "KGen/Runtime/Ring.h"

#include "KGen/Runtime/Error.h"
#include "Kernel.h"
#include "Patience.h"
#include "Queue.h"
#include "llvm/Support/FormatVariadic.h"
#include <unistd.h>

using namespace llvm;
using namespace std::chrono_literals;

namespace kgen {

constexpr auto watchdogPeriod = 1ms;
/// Asking the driver about a fault takes its lock, and so is left for a kernel
/// that has been silent for this long.
constexpr auto suspiciousSilence = 10ms;

namespace {
struct AllRings {
  /// It is never destroyed, so that a ring may be a static object.
  static AllRings &get() {
    static AllRings &all = *new AllRings;
    return all;
  }

  std::mutex mutex;
  std::vector<Ring *> rings;

private:
  AllRings() {
    std::atexit([] {
      AllRings &all = get();
      // A forked child has neither the mapped memory nor the watchdogs.
      if (getpid() != all.process)
        return;
      std::scoped_lock lock(all.mutex);
      for (Ring *ring : all.rings)
        ring->terminate();
    });
  }

  pid_t process = getpid();
};
} // namespace

/// Keeps every ring off its device, so that one may load, allocate and free
/// beside a persistent one.
class Ring::Pause {
public:
  Pause() {
    AllRings &all = AllRings::get();
    locks.emplace_back(all.mutex);
    // One may be waiting for the room that another takes, so all are asked.
    for (Ring *ring : all.rings) {
      locks.emplace_back(ring->mutex);
      ring->kernel->askToLeave();
    }
    for (Ring *ring : all.rings)
      ring->stop();
  }

private:
  SmallVector<std::unique_lock<std::mutex>> locks;
};

Ring::Ring(RingPlan plan, const RingOptions &options)
    : plan(std::move(plan)), options(options) {}

Expected<std::unique_ptr<Ring>>
Ring::launch(RingPlan plan, std::unique_ptr<Device> device, Loader load,
             ArrayRef<TensorView> resident, const RingOptions &options) {
  if (!(options.idleTime.count() >= 0 && options.stayTime.count() >= 0 &&
        options.stallTime.count() > 0))
    return badInput("a ring's idle time and stay must not be negative, and its "
                    "stall time must be positive");
  std::unique_ptr<Ring> ring(new Ring(std::move(plan), options));
  {
    Pause pause;
    std::unique_ptr<ring::Kernel> kernel;
    if (Error error = ring::Kernel::create(ring->plan, std::move(device), load,
                                           resident, options)
                          .moveInto(kernel))
      return error;
    // A first launch may load code lazily, which waits for the device too.
    if (Error error = kernel->start())
      return error;
    ring->queue = std::make_unique<ring::Queue>(
        ring->getLayout(), kernel->getCapacity(), kernel->getRequests(),
        kernel->getReplies());
    ring->kernel = std::move(kernel);
    ring->watchdog = std::thread(&Ring::watch, ring.get());
    AllRings::get().rings.push_back(ring.get());
  }
  return ring;
}

Ring::~Ring() {
  if (!kernel)
    return;
  terminate();
  watchdog.join();
  Pause pause;
  llvm::erase(AllRings::get().rings, this);
  kernel.reset();
}

std::vector<RingStatus> Ring::list() {
  AllRings &all = AllRings::get();
  std::scoped_lock lock(all.mutex);
  std::vector<RingStatus> statuses;
  for (Ring *ring : all.rings)
    if (ring->state != RingState::Terminated)
      statuses.push_back(ring->getStatus());
  return statuses;
}

RingStatus Ring::getStatus() const {
  RingState now = state;
  bool hasEnded = now >= RingState::Terminated;
  int64_t received = queue->countReceived();
  int64_t processed = queue->countProcessed();
  Seconds uptime = (hasEnded ? end : Clock::now()) - start;
  const ring::Histogram &latencies = queue->getLatencies();
  return {.name = plan.name,
          .state = now,
          .fault = hasEnded ? fault : "",
          .isRunning = kernel->isRunning(),
          .blocks = kernel->getBlocks(),
          .capacity = queue->getCapacity(),
          .launches = kernel->countLaunches(),
          .pending = queue->countSent() - processed,
          .processed = processed,
          .received = received,
          .dropped = dropped,
          .rejected = rejected,
          .uptime = uptime,
          .throughput = double(processed) / uptime.count(),
          .p50 = latencies.getPercentile(0.5),
          .p90 = latencies.getPercentile(0.9),
          .p99 = latencies.getPercentile(0.99)};
}

//===----------------------------------------------------------------------===//
// Starting and stopping
//===----------------------------------------------------------------------===//

Error Ring::checkUsable() const {
  RingState now = state;
  if (now == RingState::Terminated)
    return badInput("the ring '" + plan.name + "' has been terminated");
  if (now == RingState::Failed)
    return wrong("the ring '" + plan.name + "' has failed: " + fault);
  return Error::success();
}

void Ring::fail(Error error) {
  if (!error || state >= RingState::Terminated)
    return consumeError(std::move(error));
  fault = toString(std::move(error));
  end = Clock::now();
  state = RingState::Failed;
  kernel->askToLeave();
}

void Ring::failIfStuck(Seconds silence) {
  if (silence > suspiciousSilence)
    fail(kernel->check());
  if (silence > options.stallTime)
    fail(wrong(formatv("its kernel has stalled, and been silent for {0} s",
                       options.stallTime.count())));
}

void Ring::startIfNeeded() {
  if (state == RingState::Active && !kernel->isRunning() &&
      (options.isPersistent || queue->countProcessed() < queue->countSent()))
    fail(kernel->start());
}

/// If the lock is taken, the next caller or the watchdog tries again.
void Ring::wake() {
  if (kernel->isRunning() || state != RingState::Active)
    return;
  if (std::unique_lock lock(mutex, std::try_to_lock); lock)
    startIfNeeded();
}

void Ring::stop() {
  kernel->askToLeave();
  Clock::time_point asked = Clock::now();
  for (ring::Patience patience;
       kernel->isRunning() && state < RingState::Terminated; patience.wait())
    failIfStuck(Clock::now() - asked);
}

Error Ring::activate() {
  std::scoped_lock lock(mutex);
  if (state == RingState::Inactive)
    state = RingState::Active;
  startIfNeeded();
  return checkUsable();
}

Error Ring::deactivate() {
  std::scoped_lock lock(mutex);
  if (state == RingState::Active)
    state = RingState::Inactive;
  stop();
  return checkUsable();
}

void Ring::terminate() {
  std::scoped_lock lock(mutex);
  stop();
  if (state < RingState::Terminated)
    end = Clock::now();
  state = RingState::Terminated;
  terminated.notify_all();
}

Error Ring::readState(StringRef name, MutableArrayRef<char> to) {
  std::scoped_lock lock(mutex);
  stop();
  if (Error error = checkUsable())
    return error;
  return kernel->readState(name, to);
}

void Ring::watch() {
  std::unique_lock lock(mutex);
  // Silence is counted in turns, which stop while others hold the kernel back.
  Seconds silence{};
  for (int64_t seen = 0; state < RingState::Terminated;
       terminated.wait_for(lock, watchdogPeriod)) {
    startIfNeeded();
    int64_t processed = queue->countProcessed();
    bool isWaiting = std::exchange(seen, processed) == processed &&
                     processed < queue->countSent() &&
                     state == RingState::Active;
    silence = isWaiting ? Seconds(silence + watchdogPeriod) : Seconds();
    failIfStuck(silence);
  }
}

//===----------------------------------------------------------------------===//
// Messages
//===----------------------------------------------------------------------===//

static Error checkSize(StringRef what, size_t bytes, const SlotFormat &format) {
  if (int64_t(bytes) == format.bytes)
    return Error::success();
  return badInput(formatv("the {0} has {1} bytes, but this ring's have {2}",
                          what, bytes, format.bytes));
}

Expected<std::optional<Ring::Ticket>> Ring::trySend(ArrayRef<char> request) {
  if (Error error = checkUsable())
    return error;
  if (Error error = checkSize("request", request.size(), plan.layout.request))
    return error;
  std::optional<Ticket> ticket = queue->push(request.data());
  wake();
  return ticket;
}

Expected<std::optional<Ring::Ticket>> Ring::send(ArrayRef<char> request,
                                                 Seconds timeout) {
  for (ring::Patience patience;;) {
    Expected<std::optional<Ticket>> ticket = trySend(request);
    if (!ticket || *ticket)
      return ticket;
    switch (options.whenFull) {
    case RingOptions::WhenFull::Block:
      if (patience.wait(timeout))
        continue;
      return std::nullopt;
    case RingOptions::WhenFull::Reject:
      ++rejected;
      return badInput(formatv("the queue is full: {0} replies have yet to be "
                              "received",
                              queue->getCapacity()));
    case RingOptions::WhenFull::Drop:
      ++dropped;
      return std::nullopt;
    }
  }
}

Expected<std::optional<Ring::Ticket>>
Ring::receive(MutableArrayRef<char> reply, std::optional<Ticket> ticket,
              Seconds timeout) {
  using Outcome = ring::Queue::Outcome;
  if (Error error = checkSize("reply", reply.size(), plan.layout.reply))
    return error;
  if (ticket && (*ticket < 0 || *ticket >= queue->countSent()))
    return badInput(formatv("no message has the ticket {0}", *ticket));
  ring::Patience patience;
  do {
    if (Error error = checkUsable())
      return error;
    if (!ticket) {
      if (std::optional<Ticket> oldest = queue->takeOldest(reply.data()))
        return oldest;
    } else if (Outcome outcome = queue->take(*ticket, reply.data());
               outcome == Outcome::Taken) {
      return ticket;
    } else if (outcome == Outcome::Gone) {
      return badInput(formatv("reply {0} has been received already", *ticket));
    }
    wake();
  } while (patience.wait(timeout));
  return std::nullopt;
}

} // namespace kgen
