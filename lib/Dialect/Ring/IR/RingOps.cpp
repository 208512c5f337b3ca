#include "KGen/Dialect/Ring/IR/RingOps.h"

#include "KGen/Runtime/RingLayout.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;

#include "KGen/Dialect/Ring/IR/RingDialect.cpp.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/Ring/IR/RingOps.cpp.inc"

void RingDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/Ring/IR/RingOps.cpp.inc"
      >();
}

GridAttr ring::getGrid(Operation *op) {
  return op->getParentOfType<LLVM::LLVMFuncOp>()->getAttrOfType<GridAttr>(
      kGridAttrName);
}

int64_t ring::getStageSharedBytes(LLVM::LLVMFuncOp ring) {
  uint64_t bytes = 0;
  ring.walk([&](StageOp stage) { bytes = std::max(bytes, stage.getShared()); });
  return static_cast<int64_t>(llvm::alignTo(bytes, 16));
}

LogicalResult ServeOp::verifyRegions() {
  Block *body = getBody();
  if (!llvm::equal(body->getArgumentTypes(), TypeRange(getInbox().getType())) ||
      !isa<ReplyOp>(body->back()))
    return emitOpError("needs a body that takes a pointer like the inbox, and "
                       "ends in ring.reply");
  GridAttr grid = getGrid(*this);
  if (!grid)
    return emitOpError() << "needs a function with a " << kGridAttrName;
  if (getWindow() > 1 &&
      (grid.getBlocks() > 1 || getWindow() > kLargestWindow ||
       !::kgen::SlotFormat{getBytesAttr().getInt()}.isSmall()))
    return emitOpError() << "may have a window only of at most "
                         << kLargestWindow << " small requests, on one block";
  return success();
}

LLVM::LLVMFuncOp StageOp::getFunction() {
  return SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(
      *this, getCalleeAttr());
}

LogicalResult StageOp::verifySymbolUses(SymbolTableCollection &) {
  SmallVector<Type> types{IntegerType::get(getContext(), 32)};
  llvm::append_range(types, getArguments().getTypes());
  LLVM::LLVMFuncOp callee = getFunction();
  if (!callee || callee.isExternal() ||
      callee.getArgumentTypes() != ArrayRef(types))
    return emitOpError() << "needs " << getCalleeAttr()
                         << " to be an llvm.func that takes " << types;
  return success();
}
