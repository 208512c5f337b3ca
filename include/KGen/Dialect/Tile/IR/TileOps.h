#ifndef KGEN_DIALECT_TILE_IR_TILEOPS_H
#define KGEN_DIALECT_TILE_IR_TILEOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/TileOps.h.inc"

namespace mlir::kgen::tile {

/// `value` repeated to the shape of the tile type `like`.
Value broadcastLike(OpBuilder &builder, Value value, Type like);

/// The value that `value` repeats, or `value` itself.
Value skipBroadcasts(Value value);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_TILEOPS_H
