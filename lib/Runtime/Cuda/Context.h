// A GPU's primary context, and the ownership of handles inside it.

#ifndef KGEN_LIB_RUNTIME_CUDA_CONTEXT_H
#define KGEN_LIB_RUNTIME_CUDA_CONTEXT_H

#include "Driver.h"

namespace kgen::cuda {

/// The context is retained for the life of the process, since releasing it
/// would wait for a hung kernel.
struct Context {
  Driver driver;
  ContextHandle handle = nullptr;
  /// Set after a time-out. Handles are then leaked, for the same reason.
  bool isHung = false;

  /// Calls a function of the driver in this context. The thread's own context,
  /// which is PyTorch's current device, stays as it was.
  template <typename Function, typename... Arguments>
  Status invoke(Function Driver::*function, Arguments... arguments) const {
    if (Status status = driver.cuCtxPushCurrent(handle);
        status != Status::Success)
      return status;
    Status status = (driver.*function)(arguments...);
    ContextHandle popped = nullptr;
    driver.cuCtxPopCurrent(&popped);
    return status;
  }

  /// Like `invoke`; an error says that it could not do `action`.
  template <typename Function, typename... Arguments>
  llvm::Error call(const llvm::Twine &action, Function Driver::*function,
                   Arguments... arguments) const {
    return driver.check(invoke(function, arguments...), action);
  }
};

/// Owns a handle, which the driver's function `Destroy` ends.
template <typename Handle, auto Destroy>
class Owned {
public:
  explicit Owned(const Context &context) : context(context) {}
  Owned(const Owned &) = delete;
  ~Owned() {
    if (handle && !context.isHung)
      context.invoke(Destroy, handle);
  }

  Handle get() const { return handle; }

  /// For the call that creates the handle.
  Handle *out() { return &handle; }

private:
  const Context &context;
  Handle handle = nullptr;
};

} // namespace kgen::cuda

#endif // KGEN_LIB_RUNTIME_CUDA_CONTEXT_H
