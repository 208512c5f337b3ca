// Runs calls on threads and streams of its own, and reports how each one went.

#ifndef KGEN_RUNTIME_EXECUTOR_H
#define KGEN_RUNTIME_EXECUTOR_H

#include "KGen/Runtime/Call.h"
#include "KGen/Runtime/Pending.h"

namespace kgen {

/// Its result is the run's time, by the device's clock.
using Execution = std::shared_ptr<Pending<Device::Seconds>>;

struct BatchOptions {
  /// Spreads the calls over the executor's streams. None may then write memory
  /// that another uses.
  bool isConcurrent = false;
  /// Once a call has failed, cancels those that have not started.
  bool stopsAtError = true;
};

struct ProfileOptions {
  int64_t iterations = 100;
  /// What one run must do at least; `getCost` finds them for a definition.
  double flops = 0;
  double bytes = 0;
};

/// Times of one run, and rates at the mean time.
struct Profile {
  Device::Seconds mean, min, max, deviation;
  double bytesPerSecond = 0;
  double flopsPerSecond = 0;
};

/// Counts calls that were executed, submitted or batched, but not profiles.
struct ExecutorStatistics {
  int64_t succeeded = 0;
  int64_t failed = 0;
  int64_t cancelled = 0;
  /// Over those that succeeded.
  Device::Seconds total{}, min{}, max{};
};

/// Any thread may give it work, which it does in that order. On a GPU, work
/// also waits for what is queued by then on the stream `after`. A call's memory
/// must stay valid until it has ended.
class Executor {
public:
  static constexpr int64_t mostStreams = 64;
  static constexpr int64_t mostIterations = 1'000'000;

  /// `device` must outlive the result. Concurrent batches use `streams`.
  static llvm::Expected<std::unique_ptr<Executor>> create(Device &device,
                                                          int64_t streams = 4);

  /// Cancels what has not started, and waits for the rest.
  ~Executor();

  /// Runs a call, and waits for it.
  llvm::Expected<Device::Seconds> execute(Call call, Stream after = nullptr);

  /// Returns at once. The call can be cancelled until it starts.
  Execution submit(Call call, Stream after = nullptr);

  /// Returns at once, with a handle for each call.
  std::vector<Execution> submitBatch(std::vector<Call> calls,
                                     BatchOptions options = {},
                                     Stream after = nullptr);

  /// Runs a call once, then times each of `options.iterations` more runs.
  llvm::Expected<Profile> profile(const Call &call,
                                  const ProfileOptions &options = {},
                                  Stream after = nullptr);

  ExecutorStatistics getStatistics() const;
  void resetStatistics();

private:
  struct State;
  explicit Executor(std::unique_ptr<State> state);

  std::unique_ptr<State> state;
};

} // namespace kgen

#endif // KGEN_RUNTIME_EXECUTOR_H
