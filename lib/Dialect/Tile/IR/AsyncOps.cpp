#include "KGen/Dialect/Tile/IR/AsyncOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kgen::tile;

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/AsyncOps.cpp.inc"

void TileDialect::registerAsyncOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/Tile/IR/AsyncOps.cpp.inc"
      >();
}

/// The one dimension that two matrices share, or null.
static StringAttr getCommonDim(Value first, Value second) {
  SmallVector<StringAttr> dims = getTileDims(first.getType());
  if (dims.size() != 2)
    return {};
  llvm::erase_if(dims, [&](StringAttr dim) {
    return getTileSize(first.getType(), dim) !=
           getTileSize(second.getType(), dim);
  });
  return dims.size() == 1 ? dims.front() : StringAttr();
}

StringAttr MmaOp::getRowDim() { return getCommonDim(getLhs(), getResult()); }
StringAttr MmaOp::getColumnDim() { return getCommonDim(getRhs(), getResult()); }
StringAttr MmaOp::getSummedDim() { return getCommonDim(getLhs(), getRhs()); }

LogicalResult MmaOp::verify() {
  if (!getRowDim() || !getColumnDim() || !getSummedDim() ||
      getRowDim() == getColumnDim())
    return emitOpError("needs three matrices that share one dimension with "
                       "each other");
  return success();
}

bool mlir::kgen::tile::storesAfterProducts(Operation *op) {
  bool hasStored = false;
  WalkResult walk = op->walk([&](Operation *each) {
    hasStored |= isStaged(each);
    return WalkResult(
        failure(isStaged(each) ? each->getParentOfType<scf::ForOp>() != nullptr
                               : hasStored && isa<MmaOp, MmaWaitOp>(each)));
  });
  return !walk.wasInterrupted();
}
