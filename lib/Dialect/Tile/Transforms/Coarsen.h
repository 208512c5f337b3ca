// Loads whose subscripts change only every few elements, as those of packed
// weights and of their scales do.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_COARSEN_H
#define KGEN_DIALECT_TILE_TRANSFORMS_COARSEN_H

#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// Replaces each such load that the cheap `operand` is computed from by a
/// `tile.repeat` of a smaller one, which can then be a vector or a box.
void coarsenLoads(Value operand);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_COARSEN_H
