#ifndef KGEN_DIALECT_TILE_IR_TILEATTRS_H
#define KGEN_DIALECT_TILE_IR_TILEATTRS_H

#include "KGen/Dialect/Tile/IR/Digits.h"
#include "KGen/Dialect/Tile/IR/TileDialect.h"

#define GET_ATTRDEF_CLASSES
#include "KGen/Dialect/Tile/IR/TileAttrs.h.inc"

namespace mlir::kgen::tile {

/// Where a schedule leaves its choices on a kernel for the passes that obey
/// them. The layout there has a spread for each dimension of the kernel.
constexpr StringLiteral kLayoutAttrName = "tile.layout";
constexpr StringLiteral kPromoteAttrName = "tile.promote";
constexpr StringLiteral kTensorCoresAttrName = "tile.tensor_cores";
constexpr StringLiteral kWorkAttrName = "tile.work";

/// On the loop over a block's work items.
constexpr StringLiteral kItemsAttrName = "tile.items";

/// On a tensor map parameter: the shape that the kernel sees in the tensor's
/// memory, and the walk that makes the map an im2col one.
constexpr StringLiteral kViewAttrName = "tile.view";
constexpr StringLiteral kPixelWalkAttrName = "tile.pixel_walk";

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_TILEATTRS_H
