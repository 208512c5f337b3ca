// Handles on work that another thread does. Any thread may use one.

#ifndef KGEN_RUNTIME_PENDING_H
#define KGEN_RUNTIME_PENDING_H

#include "KGen/Runtime/Error.h"
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

namespace kgen {

enum class Progress { Queued, Running, Done, Failed, Cancelled };

/// The part of a handle that does not depend on the type of its result.
class Ticket {
public:
  enum class Cancellable { UntilStarted, UntilFinished };

  /// `onCancel` runs before anyone can see the cancellation.
  explicit Ticket(Cancellable cancellable, std::function<void()> onCancel = {})
      : cancellable(cancellable), onCancel(std::move(onCancel)) {}

  Progress poll() const;

  /// Whether the work has ended, in any way, within `timeout`.
  bool wait(std::chrono::duration<double> timeout) const;

  /// Waits for the end. Cancellation is an error too.
  llvm::Error getError() const;

  /// Whether the work is cancelled now; false if it is too late for that.
  bool cancel();

protected:
  /// False if the work was cancelled.
  bool start();
  void finish(llvm::Error error);

private:
  bool hasEnded() const { return progress > Progress::Running; }

  Cancellable cancellable;
  std::function<void()> onCancel;
  mutable std::mutex mutex;
  mutable std::condition_variable ended;
  Progress progress = Progress::Queued;
  std::optional<Failure> failure;
};

template <typename Result>
class Pending : public Ticket {
public:
  using Ticket::Ticket;

  /// Waits for the result.
  llvm::Expected<Result> get() const {
    if (llvm::Error error = getError())
      return error;
    return result;
  }

  /// For the thread that does the work. Skips it if it was cancelled.
  void run(llvm::function_ref<llvm::Expected<Result>()> work) {
    if (start())
      finish(work().moveInto(result));
  }

private:
  Result result{};
};

} // namespace kgen

#endif // KGEN_RUNTIME_PENDING_H
