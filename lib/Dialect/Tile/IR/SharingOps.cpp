#include "KGen/Dialect/Tile/IR/SharingOps.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen::tile;

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/SharingOps.cpp.inc"

MemRefType mlir::kgen::tile::getSharedType(Type tile, StringAttr dim) {
  SmallVector<int64_t> shape{getTileSize(tile, dim)};
  for (StringAttr other : getTileDims(tile))
    if (other != dim)
      shape.push_back(getTileSize(tile, other));
  return MemRefType::get(shape, getElementTypeOrSelf(tile));
}

LogicalResult ShareOp::verify() {
  auto expected = llvm::map_to_vector(getTiles(), [&](Value tile) -> Type {
    return getSharedType(tile.getType(), getDimAttr());
  });
  if (!llvm::equal(expected, getResultTypes()))
    return emitOpError() << "needs results of the types " << expected;
  return success();
}

LogicalResult TakeOp::verify() {
  if (!getShared().getDefiningOp<ShareOp>() ||
      getSharedType(getType(), getDimAttr()).getShape().drop_front() !=
          getShared().getType().getShape().drop_front())
    return emitOpError("needs a tile.share of a tile with its other sizes");
  return success();
}
