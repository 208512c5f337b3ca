// One run of a program as a value, which can be kept, queued and repeated.

#ifndef KGEN_RUNTIME_CALL_H
#define KGEN_RUNTIME_CALL_H

#include "KGen/Runtime/Execute.h"

namespace kgen {

/// A plan with its kernels loaded. Their device must outlive it.
struct LoadedPlan {
  Plan plan;
  std::unique_ptr<Code> code;
};

/// The lists are those of `Bindings`. The tensors are the caller's, and whoever
/// runs the call supplies its workspace.
struct Call {
  std::shared_ptr<const LoadedPlan> program;
  std::vector<int64_t> axes;
  std::vector<uint64_t> inputs;
  std::vector<Address> outputs;

  /// Refuses all that `execute` would.
  llvm::Error check() const;

  /// Grows `workspace` if it is too small for this call.
  llvm::Error reserve(Buffer &workspace, Device &device) const;

  llvm::Error queue(const Buffer &workspace, Stream stream) const;

  /// The memory that a checked call reads, and that which it writes.
  std::vector<Extent> getReads() const;
  std::vector<Extent> getWrites() const;
};

} // namespace kgen

#endif // KGEN_RUNTIME_CALL_H
