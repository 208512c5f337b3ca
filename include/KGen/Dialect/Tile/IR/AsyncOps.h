#ifndef KGEN_DIALECT_TILE_IR_ASYNCOPS_H
#define KGEN_DIALECT_TILE_IR_ASYNCOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/AsyncOps.h.inc"

namespace mlir::kgen::tile {

/// What `tile.store_async` stages in: for each warp, two buffers of 16 lines.
constexpr int64_t kStagingBytesPerWarp = SharedType::kLineBytes * 16 * 2;
constexpr int64_t kStagingBytesPerWarpgroup = 4 * kStagingBytesPerWarp;

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_ASYNCOPS_H
