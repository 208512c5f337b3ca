#ifndef KGEN_DIALECT_TILE_IR_SHARINGOPS_H
#define KGEN_DIALECT_TILE_IR_SHARINGOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/SharingOps.h.inc"

namespace mlir::kgen::tile {

/// Where a schedule leaves the dimension along which to stage operands, and how
/// many of its elements at a time.
constexpr StringLiteral kStageDimAttrName = "tile.stage_dim";
constexpr StringLiteral kStageDepthAttrName = "tile.stage_depth";

/// What `tile.share` makes of a tile.
MemRefType getSharedType(Type tile, StringAttr dim);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_SHARINGOPS_H
