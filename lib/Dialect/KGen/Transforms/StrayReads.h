// The warning for a read that leaves its tensor, which is usually a slip.

#ifndef KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STRAYREADS_H
#define KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STRAYREADS_H

#include "KGen/Dialect/KGen/Transforms/SizeTable.h"

namespace mlir::kgen {

/// Warns of each load that is not `guarded`, and has an affine subscript that
/// certainly leaves the tensor at these sizes.
void warnOfStrayReads(OperatorOp op, const SizeTable &sizes);

} // namespace mlir::kgen

#endif // KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STRAYREADS_H
