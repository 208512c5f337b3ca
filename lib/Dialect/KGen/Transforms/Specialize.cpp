// Fixes an operator's sizes.

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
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

static void refineType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> shape(type.getShape());
  for (auto [extent, size] : llvm::zip_equal(shape, getTensorSizes(tensor)))
    extent = getConstantIntValue(size).value_or(extent);
  tensor.setType(type.clone(shape));
}

static LogicalResult specialize(OperatorOp op) {
  FailureOr<SizeTable> sizes = SizeTable::compute(
      op, DenseMap<Value, int64_t>(),
      [](Location loc, const Twine &text) { emitError(loc, text); });
  if (failed(sizes))
    return failure();
  warnOfStrayReads(op, *sizes);
  // Now the mark would only keep equal loads apart.
  op.walk([](LoadOp load) { load.setGuarded(false); });
  substituteAxes(op);
  simplify(op);
  for (Operation &nested : *op.getBody())
    if (isa<InputOp, StatementOp>(nested))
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
