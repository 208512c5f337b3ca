#ifndef KGEN_DIALECT_TILE_IR_ASYNCOPS_H
#define KGEN_DIALECT_TILE_IR_ASYNCOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/AsyncOps.h.inc"

namespace mlir::kgen::tile {

/// On a kernel whose sums are to be streamed. Its last two arguments are then
/// the slots of `tile.hand_over`, and their flags.
constexpr StringLiteral kStreamAttrName = "tile.stream";

/// What `tile.store_async` stages in: for each warp, two buffers of 16 lines.
constexpr int64_t kStagingBytesPerWarp = SharedType::kLineBytes * 16 * 2;
constexpr int64_t kStagingBytesPerWarpgroup = 4 * kStagingBytesPerWarp;

/// Whether an op goes through those buffers.
inline bool isStaged(Operation *op) {
  return isa<ExchangeOp, StoreAsyncOp>(op);
}

/// Whether every such op in `op` comes once, after the last product, and
/// so can stage its tile where the operands were.
bool storesAfterProducts(Operation *op);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_ASYNCOPS_H
