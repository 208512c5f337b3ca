#ifndef KGEN_DIALECT_TILE_IR_TILETYPES_H
#define KGEN_DIALECT_TILE_IR_TILETYPES_H

#include "KGen/Dialect/Tile/IR/TileAttrs.h"

#define GET_TYPEDEF_CLASSES
#include "KGen/Dialect/Tile/IR/TileTypes.h.inc"

namespace mlir::kgen::tile {

/// The names of the dimensions of a tile or a shared matrix; none for a scalar.
SmallVector<StringAttr> getTileDims(Type type);

/// The size of a tile or a shared matrix along `dim`; 1 if it lacks it.
int64_t getTileSize(Type type, StringAttr dim);

/// A tile's layout, empty for a scalar. Layouts must have been assigned.
LayoutAttr getLayout(Type type);

/// The type of a tile with this layout; a scalar if the layout is empty.
Type getTileType(LayoutAttr layout, Type elementType);

/// `type` with another element type.
Type withElementType(Type type, Type elementType);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_TILETYPES_H
