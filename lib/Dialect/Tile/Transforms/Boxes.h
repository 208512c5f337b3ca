// Which accesses the TMA unit can make.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_BOXES_H
#define KGEN_DIALECT_TILE_TRANSFORMS_BOXES_H

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// A matrix in memory with contiguous lines.
struct Box {
  StringAttr outerDim;
  StringAttr innerDim;
  /// The dimension of the memory that `outerDim` runs along.
  int64_t outerPosition;
  /// Set if the lines are the pixels of a walk instead, and their numbers.
  PixelWalkAttr walk = {};
  Value pixels = {};
};

/// Matches an access to a two-dimensional `tile` whose subscripts are constant
/// but for two that count, one of them the last.
std::optional<Box> matchMatrix(ValueRange subscripts, Type tile,
                               ProgressionAnalysis &analysis);

/// Whether a tensor map can describe the memory, and start at the tile.
bool isAlignedForTma(MemRefType memory, ValueRange subscripts, Type tile,
                     Box box, ProgressionAnalysis &analysis);

/// Matches a load that TMA can make as whole panels: a matrix, or the pixels of
/// a walk.
std::optional<Box> matchBox(LoadOp load, ProgressionAnalysis &analysis);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_BOXES_H
