// Runs a plan on memory that the caller owns. It allocates nothing on the
// device and never waits, so a run can be captured in a CUDA graph.

#ifndef KGEN_RUNTIME_EXECUTE_H
#define KGEN_RUNTIME_EXECUTE_H

#include "KGen/Runtime/Device.h"

namespace kgen {

/// What one run works on, each list in the order of the plan's signature.
struct Bindings {
  llvm::ArrayRef<int64_t> axes;
  /// A tensor's address, or a scalar's bits in the low bytes.
  llvm::ArrayRef<uint64_t> inputs;
  /// None overlaps another tensor, except that one that is updated in place has
  /// its input's address.
  llvm::ArrayRef<Address> outputs;
  /// `getWorkspaceBytes` of memory with any contents.
  Address workspace = 0;
};

/// What the address of an aligned tensor, and of the workspace, is a multiple
/// of.
constexpr int64_t tensorAlignment = 16;

llvm::Expected<int64_t> getWorkspaceBytes(const Plan &plan,
                                          llvm::ArrayRef<int64_t> axes);

/// Refuses the wrong counts, sizes, alignments and overlaps.
llvm::Error checkBindings(const Signature &signature, const Bindings &bindings);

/// Queues the plan's launches on `stream`, once it has checked the bindings.
llvm::Error execute(const Plan &plan, const Code &code,
                    const Bindings &bindings, Stream stream);

} // namespace kgen

#endif // KGEN_RUNTIME_EXECUTE_H
