// The operand with a product's rows can come from registers. So where it is
// computed from boxes, TMA fetches those as they are and the consumers do the
// rest, instead of the producer waiting for each element.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_RAWOPERANDS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_RAWOPERANDS_H

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// Gives `mma` a copy of its cheap `lhs`, and the boxes that the copy is
/// computed from; or nothing if the consumers would have to load much else.
SmallVector<Value> exposeRawOperands(MmaOp mma, ProgressionAnalysis &analysis);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_RAWOPERANDS_H
