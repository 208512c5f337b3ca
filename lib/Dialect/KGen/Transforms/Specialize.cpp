// Fixes an operator's sizes.

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Simplify.h"
#include "StrayReads.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_SPECIALIZE
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Replaces fixed axes by constants, and erases the ops that only name or check
/// sizes.
static void substituteAxes(OperatorOp op) {
  IRRewriter rewriter(op.getContext());
  op.walk([&](Operation *nested) {
    rewriter.setInsertionPoint(nested);
    if (auto axis = dyn_cast<AxisOp>(nested); axis && !axis.getDynamic())
      rewriter.replaceOpWithNewOp<arith::ConstantOp>(axis, axis.getSizeAttr());
    else if (auto derived = dyn_cast<DerivedAxisOp>(nested))
      rewriter.replaceOp(derived, derived.getSize());
    else if (isa<SameSizeOp>(nested))
      rewriter.eraseOp(nested);
  });
}

/// An index that takes just one value moves no subscript, so that a window of
/// one is no window.
static void foldUnitOffsets(OperatorOp op) {
  op.walk([](ReduceOp reduction) {
    auto builder = OpBuilder::atBlockBegin(reduction.getBody());
    for (BlockArgument index : reduction.getBody()->getArguments())
      if (isOneInteger(getIndexSize(index)))
        index.replaceUsesWithIf(
            arith::ConstantIntOp::create(builder, reduction.getLoc(), 0, 64),
            [](OpOperand &use) {
              return isa<arith::AddIOp, arith::SubIOp>(use.getOwner());
            });
  });
  simplify(op);
}

static void refineType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> shape(type.getShape());
  for (auto [extent, size] : llvm::zip_equal(shape, getTensorSizes(tensor)))
    extent = getConstantIntValue(size).value_or(extent);
  tensor.setType(type.clone(shape));
}

/// A bucket's hint may lie past every real size, and so past a table's end.
static void warnAtLeastSizes(OperatorOp op, const SizeTable &hinted) {
  DenseMap<Value, int64_t> least;
  for (BucketOp bucket : op.getOps<BucketOp>())
    least[bucket.getAxis()] = bucket.getLeastAttr().getInt();
  FailureOr<SizeTable> sizes =
      SizeTable::compute(op, least, [](Location, const Twine &) {});
  warnOfStrayReads(op, succeeded(sizes) ? *sizes : hinted);
}

static LogicalResult specialize(OperatorOp op) {
  FailureOr<SizeTable> sizes = SizeTable::compute(
      op, DenseMap<Value, int64_t>(),
      [](Location loc, const Twine &text) { emitError(loc, text); });
  if (failed(sizes))
    return failure();
  warnAtLeastSizes(op, *sizes);
  // Now the mark would only keep equal loads apart.
  op.walk([](LoadOp load) { load.setGuarded(false); });
  op.walk([](EarlierOp read) { read.setGuarded(false); });
  substituteAxes(op);
  simplify(op);
  foldUnitOffsets(op);
  for (Operation &nested : *op.getBody())
    if (isa<ArgSortOp, InputOp, ScatterOp, StatementOp>(nested))
      refineType(nested.getResult(0));
  return success();
}

namespace {

struct SpecializePass : mlir::kgen::impl::SpecializeBase<SpecializePass> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (failed(specialize(op)))
        return signalPassFailure();
  }
};

} // namespace
