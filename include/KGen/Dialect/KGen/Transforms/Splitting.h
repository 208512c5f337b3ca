#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_SPLITTING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_SPLITTING_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// On the iota of a split's parts, which are meant for separate blocks even if
/// those then repeat some other reduction.
constexpr StringLiteral kPartAttrName = "kgen.part";

/// A cut of one dimension into at most `ways` parts of one length, which is a
/// multiple of `multiple`.
struct Split {
  StringAttr dim;
  int64_t ways;
  int64_t multiple = 1;
};

/// The reductions along `dim` that need no other reduction along it finished.
SmallVector<Operation *> findSplittable(KernelOp kernel, StringAttr dim);

/// Leaves an untiled kernel only the reductions that `findSplittable` gives,
/// each part into workspace, and the writes along the dimension that wait for
/// none of them. A new kernel `NAME_merge`, which follows it in the module and
/// in the operator, merges the parts and does the rest.
LogicalResult splitKernel(KernelOp kernel, Split split,
                          function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_SPLITTING_H
