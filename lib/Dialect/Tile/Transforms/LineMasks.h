// A mask of whole lines that is made of data, such as the keys that no query
// uses, would keep an operand from TMA. But it seldom clears any line. So the
// operand is copied as it is, and the consumers clear those that they must.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_LINEMASKS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_LINEMASKS_H

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"

namespace mlir::kgen::tile {

struct LineMask {
  MmaOp product;
  /// Along the summed dimension.
  Value live;
};

/// Takes such masks off the operands with the columns, if TMA can fetch what is
/// left into slots that only one step uses.
SmallVector<LineMask> stripLineMasks(ArrayRef<MmaOp> products,
                                     ProgressionAnalysis &analysis);

/// Puts a mask back, once its product takes its operand from a ring.
void clearLines(LineMask mask);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_LINEMASKS_H
