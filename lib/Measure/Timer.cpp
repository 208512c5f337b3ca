#include "KGen/Measure/Timer.h"

#include "KGen/Runtime/GpuDevice.h"

using namespace llvm;

namespace kgen {

using Seconds = Device::Seconds;

constexpr int64_t rotatedCaches = 4;
constexpr int64_t mostCopies = 128;

/// Long enough that the clock's resolution does not matter.
constexpr Seconds shortestSample{2e-3};
/// A slower contender does not go through the whole rotation in one sample.
constexpr Seconds longestSample{50e-3};
constexpr Seconds budgetPerContender{1};

Expected<std::vector<Operands>> createRotation(const Device &device,
                                               const Executable &executable,
                                               ArrayRef<TensorView> inputs) {
  int64_t bytes = 1;
  for (const TensorView &input : inputs)
    bytes += static_cast<int64_t>(input.bytes.size());
  int64_t copies = std::min(
      mostCopies, rotatedCaches * device.getFacts().l2Bytes / bytes + 2);

  std::vector<Operands> rotation;
  int64_t used = 0;
  do {
    if (Error error =
            executable.createOperands(inputs).moveInto(rotation.emplace_back()))
      return error;
    used += bytes;
    for (const GuardedBuffer &output : rotation.back().outputs)
      used += output.getSize();
  } while (std::ssize(rotation) < copies &&
           used < device.getFacts().memoryBytes / 16);
  return rotation;
}

/// How many times `unit` goes into `whole`, but within [1, `most`].
static int64_t countFitting(Seconds whole, Seconds unit, int64_t most) {
  return static_cast<int64_t>(
      std::clamp(whole / unit, 1.0, static_cast<double>(most)));
}

namespace {
/// Takes the samples of one contender. A sample repeats a batch of runs, each
/// on the next operands of the rotation.
class Stopwatch {
public:
  Stopwatch(Device &device, const Contender &contender,
            ArrayRef<Operands> rotation, Seconds timeout)
      : device(device), gpu(dynamic_cast<GpuDevice *>(&device)),
        contender(contender), batch(rotation), timeout(timeout) {}

  /// Warms up, and sizes the samples.
  Error prepare(int64_t mostSamples);
  /// Does nothing once there are enough.
  Error takeSample();
  Timing getTiming();

private:
  Expected<Seconds> measure(GpuDevice::Work work);
  Error runBatch();

  Device &device;
  GpuDevice *gpu;
  const Contender &contender;
  ArrayRef<Operands> batch;
  Seconds timeout;
  std::unique_ptr<Graph> graph;
  int64_t repeats = 1;
  int64_t wantedSamples = 1;
  bool leadsIn = false;
  std::vector<double> samples;
};
} // namespace

Expected<Seconds> Stopwatch::measure(GpuDevice::Work work) {
  if (gpu)
    return gpu->time(work, timeout);
  auto start = std::chrono::steady_clock::now();
  if (Error error = work())
    return error;
  return Seconds(std::chrono::steady_clock::now() - start);
}

Error Stopwatch::runBatch() {
  if (graph)
    return graph->launch();
  for (const Operands &operands : batch)
    if (Error error = contender(operands))
      return error;
  return Error::success();
}

Error Stopwatch::prepare(int64_t mostSamples) {
  auto runOnce = [&] { return contender(batch.front()); };
  Seconds once;
  if (Error error = measure(runOnce).moveInto(once))
    return error;
  if (once > budgetPerContender / 2) {
    samples.push_back(once.count());
    return Error::success();
  }
  // The first run may have loaded code.
  if (Error error = measure(runOnce).moveInto(once))
    return error;

  batch =
      batch.take_front(countFitting(longestSample, once, std::ssize(batch)));
  auto run = [&] { return runBatch(); };
  if (gpu)
    if (Error error = gpu->capture(run).moveInto(graph))
      return error;
  Seconds batchTime = once * batch.size();
  leadsIn = batchTime <= longestSample;
  if (leadsIn)
    if (Error error = measure(run).moveInto(batchTime))
      return error;
  repeats = countFitting(shortestSample, batchTime, 100);
  wantedSamples =
      countFitting(budgetPerContender, batchTime * repeats, mostSamples);
  return Error::success();
}

Error Stopwatch::takeSample() {
  if (std::ssize(samples) >= wantedSamples)
    return Error::success();
  // Values that are updated in place would drift to zero or infinity.
  for (const Operands &operands : batch)
    if (Error error = operands.restore(device))
      return error;
  // An untimed batch displaces the last contender's data, and keeps a GPU busy
  // while the host queues the timed ones.
  if (leadsIn)
    if (Error error = runBatch())
      return error;
  Expected<Seconds> time = measure([&]() -> Error {
    for (int64_t repeat = 0; repeat < repeats; ++repeat)
      if (Error error = runBatch())
        return error;
    return Error::success();
  });
  if (!time)
    return time.takeError();
  samples.push_back((*time / (repeats * batch.size())).count());
  return Error::success();
}

Timing Stopwatch::getTiming() {
  sort(samples);
  size_t count = samples.size();
  return {.median = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
          .fastest = samples.front(),
          .slowest = samples.back(),
          .spread = samples[count - 1 - count / 4] - samples[count / 4],
          .samples = std::ssize(samples)};
}

Expected<std::vector<Timing>>
timeInTurns(Device &device, ArrayRef<Contender> contenders,
            ArrayRef<Operands> rotation, Seconds timeout, int64_t mostSamples) {
  std::vector<Stopwatch> watches;
  for (const Contender &contender : contenders)
    if (Error error = watches.emplace_back(device, contender, rotation, timeout)
                          .prepare(mostSamples))
      return error;
  for (int64_t turn = 0; turn < mostSamples; ++turn)
    for (Stopwatch &watch : watches)
      if (Error error = watch.takeSample())
        return error;

  std::vector<Timing> timings;
  for (Stopwatch &watch : watches)
    timings.push_back(watch.getTiming());
  return timings;
}

} // namespace kgen
