#include "KGen/Dialect/KGen/IR/ScalarOps.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ScalarOps.cpp.inc"

void KGenDialect::registerScalarOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/ScalarOps.cpp.inc"
      >();
}

OpFoldResult ConvertOp::fold(FoldAdaptor) { return {}; }

void ConvertOp::inferResultRanges(ArrayRef<ConstantIntRanges>, SetIntRangeFn) {}

OpFoldResult FloorDivOp::fold(FoldAdaptor) { return {}; }

void FloorDivOp::inferResultRanges(ArrayRef<ConstantIntRanges>, SetIntRangeFn) {}

OpFoldResult ModOp::fold(FoldAdaptor) { return {}; }

void ModOp::inferResultRanges(ArrayRef<ConstantIntRanges>, SetIntRangeFn) {}
