// Which loads slide a window over images, as TMA can in its im2col mode.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_PIXELWALKS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_PIXELWALKS_H

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// Matches all subscripts of a load but the last to the digits of consecutive
/// numbers along `lines`, each scaled and moved by a scalar. Gives the walk and
/// the tile of those numbers, or nulls.
std::pair<PixelWalkAttr, Value> matchPixelWalk(LoadOp load, StringAttr lines,
                                               ProgressionAnalysis &analysis);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_PIXELWALKS_H
