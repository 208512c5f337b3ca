// Stores of accumulators that are no matrix in memory.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_COALESCING_H
#define KGEN_DIALECT_TILE_TRANSFORMS_COALESCING_H

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// Exchanges a 16-bit result among each warp's lanes, so that neighbouring
/// lanes store neighbouring vectors, if it is contiguous along one dimension.
void tryCoalesce(StoreOp store, StringAttr rows, ProgressionAnalysis &analysis);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_COALESCING_H
