#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_REPACKING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_REPACKING_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// A copy of some tensors that a kernel reads, in a form that TMA can fetch.
struct Repack {
  /// Numbers of the kernel's arguments, all of one rank.
  SmallVector<int64_t> inputs;
  /// The dimensions of a tensor in the order of its copy; empty to keep it.
  SmallVector<int64_t> order = {};
};

/// The length that a row gets in a copy.
int64_t padRow(int64_t length, Type element);

/// Makes an untiled kernel read copies, whose rows are padded with zeros to
/// whole vectors. A new kernel `NAME_repack_INPUT` makes them; it follows the
/// kernel in the module, and comes before it in the operator.
LogicalResult repackInputs(KernelOp kernel, const Repack &repack,
                           function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_REPACKING_H
