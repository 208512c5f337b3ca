// Work that may crash or hang, done in a process that can be killed.

#ifndef KGEN_SUPPORT_WORKER_H
#define KGEN_SUPPORT_WORKER_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <chrono>
#include <functional>
#include <memory>

namespace kgen {

/// Asked several times a second by whatever waits, from any thread.
using StopRequest = std::function<bool()>;

/// Answers each line of text with another.
class Worker {
public:
  using Seconds = std::chrono::duration<double>;

  virtual ~Worker() = default;

  /// Starts the worker if it is not running. One that dies, or takes longer
  /// than `timeout`, is stopped, and the call fails with `ErrorKind::Wrong`.
  virtual llvm::Expected<std::string> call(llvm::StringRef request,
                                           Seconds timeout) = 0;

  /// Kills the worker, and so makes the next call start afresh.
  virtual void stop() = 0;
};

/// A worker that is one of KGen's tools, run with `flag`.
std::unique_ptr<Worker> createChildProcess(llvm::StringRef tool,
                                           llvm::StringRef flag,
                                           StopRequest shouldStop = nullptr);

/// The child's side. It ends the process as soon as the parent has gone, even
/// in the middle of an answer.
[[noreturn]] void
serveParent(llvm::function_ref<std::string(llvm::StringRef)> answer);

} // namespace kgen

#endif // KGEN_SUPPORT_WORKER_H
