#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;

static std::optional<int64_t> getConstantOrHint(Value size) {
  auto open = size.getDefiningOp<OpenSizeOp>();
  return getConstantIntValue(open ? open.getHint() : size);
}

LogicalResult mlir::kgen::checkRangesAreStatic(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    if (isa<StatementOp, ReduceOp>(op) &&
        !llvm::all_of(op->getOperands(), [](Value size) {
          return getConstantOrHint(size).has_value();
        }))
      return op->emitOpError("has a range that is no constant; fix the dynamic "
                             "axes and run kgen-specialize first");
    return success();
  });
  return failure(result.wasInterrupted());
}

int64_t mlir::kgen::getStaticRange(BlockArgument index) {
  Operation *owner = index.getOwner()->getParentOp();
  Value size = owner->getOperand(index.getArgNumber());
  return std::max<int64_t>(0, *getConstantOrHint(size));
}

SmallVector<int64_t> mlir::kgen::getStaticRanges(Operation *op) {
  return llvm::map_to_vector(op->getRegion(0).getArguments(), getStaticRange);
}

double mlir::kgen::countEvaluations(Block *block) {
  double count = 1;
  for (; block && isa<StatementOp, ReduceOp>(block->getParentOp());
       block = block->getParentOp()->getBlock())
    for (BlockArgument index : block->getArguments())
      count *= static_cast<double>(getStaticRange(index));
  return count;
}

SmallVector<Value> mlir::kgen::delinearize(OpBuilder &builder, Location loc,
                                           Value flat,
                                           ArrayRef<int64_t> ranges) {
  SmallVector<Value> indices(ranges.size(), flat);
  for (size_t dim = ranges.size(); dim-- > 1;) {
    Value size = arith::ConstantIntOp::create(builder, loc, ranges[dim], 64);
    Value rest = indices[dim];
    indices[dim] = ModOp::create(builder, loc, rest, size);
    indices[dim - 1] = FloorDivOp::create(builder, loc, rest, size);
  }
  return indices;
}
