#include "KGen/Dialect/KGen/IR/ProgramOps.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ProgramOps.cpp.inc"

void KGenDialect::registerProgramOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/ProgramOps.cpp.inc"
      >();
}

ValueRange mlir::kgen::getTensorSizes(Value tensor) {
  auto result = cast<OpResult>(tensor);
  return TypeSwitch<Operation *, ValueRange>(result.getOwner())
      .Case<AllocOp, InputOp, StatementOp>(
          [](auto op) { return op.getSizes(); })
      .Case([](ScatterOp scatter) { return getTensorSizes(scatter.getBase()); })
      .Case([](ArgSortOp sort) { return getTensorSizes(sort.getKeys()); })
      .Case([&](LaunchOp launch) {
        return getTensorSizes(
            launch.getDestinations()[result.getResultNumber()]);
      });
}
