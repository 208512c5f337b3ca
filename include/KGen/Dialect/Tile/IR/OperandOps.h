#ifndef KGEN_DIALECT_TILE_IR_OPERANDOPS_H
#define KGEN_DIALECT_TILE_IR_OPERANDOPS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/OperandOps.h.inc"

namespace mlir::kgen::tile {

/// On a kernel whose warps each multiply on their own: the layout of the
/// operand that has the rows, with the rows first.
constexpr StringLiteral kFragmentsAttrName = "tile.fragments";

/// On a load whose elements no other block needs, so that caches need not keep
/// them; on a kernel, for all the loads of its products' rows.
constexpr StringLiteral kReadOnceAttrName = "tile.read_once";

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_OPERANDOPS_H
