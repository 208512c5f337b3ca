#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_TILING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_TILING_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

/// Checks that one loop can carry all of a kernel's scans: they go one way
/// along one dimension, and no reduction runs along their prefixes.
LogicalResult checkScans(KernelOp kernel);

/// Tiles, fuses and pads a kernel in one step. `sizes` has a positive size for
/// each dimension. The dimensions that every write has become an `scf.forall`
/// of work items, except those in `serial` and a scanned one; the others
/// become loops.
///
/// Along the dimensions in `alignments`, each work item's tiles start early: at
/// a multiple of so many elements, if the items are the rows of a tensor.
void tileKernel(KernelOp kernel, const TileSizes &sizes,
                ArrayRef<StringAttr> serial, const TileSizes &alignments);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_TILING_H
