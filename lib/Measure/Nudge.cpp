#include "Nudge.h"

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Measure/Inputs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

static bool mayBeInexact(Operation *op) {
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isF64())
    return false;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getCombiner() != Combiner::Max &&
           reduce.getCombiner() != Combiner::Min;
  if (isa<arith::MulFOp>(op))
    return llvm::any_of(op->getUsers(),
                        llvm::IsaPred<arith::AddFOp, arith::SubFOp>);
  if (isa<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
                math::RoundEvenOp, math::TruncOp>(op);
  return isa<arith::DivFOp>(op);
}

static Value scale(ImplicitLocOpBuilder &builder, Value value, double factor) {
  return arith::MulFOp::create(
      builder, value,
      arith::ConstantOp::create(builder, builder.getF64FloatAttr(factor)));
}

/// Adds `step`, unless that would turn an infinity into a NaN.
static Value shift(ImplicitLocOpBuilder &builder, Value value, Value step) {
  Value moved = arith::AddFOp::create(builder, value, step);
  Value isNumber =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD, moved, moved);
  return arith::SelectOp::create(builder, isNumber, moved, value);
}

/// The root of the squared terms, which a sum's error follows even where the
/// terms cancel.
static Value createNorm(ImplicitLocOpBuilder &builder, ReduceOp sum) {
  auto squares = cast<ReduceOp>(builder.clone(*sum));
  Operation *yield = squares.getBody()->getTerminator();
  Value term = yield->getOperand(0);
  OpBuilder inside(yield);
  yield->setOperand(0, arith::MulFOp::create(inside, sum.getLoc(), term, term));
  return math::SqrtOp::create(builder, squares.getResult());
}

static void nudgeResult(Operation *op, double share) {
  ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
  Value value = op->getResult(0);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
  Value size = math::AbsFOp::create(builder, value);
  auto reduce = dyn_cast<ReduceOp>(op);
  if (reduce && (reduce.getCombiner() == Combiner::Sum ||
                 reduce.getCombiner() == Combiner::Mean)) {
    size = arith::AddFOp::create(builder, size, createNorm(builder, reduce));
    share = std::copysign(
        std::max(std::abs(share), getContractionTolerance(reduce) / 4), share);
  }
  Value nudged = shift(builder, value, scale(builder, size, share));
  for (OpOperand *use : uses)
    use->set(nudged);
}

/// Terms that move alike keep their order, so these move by their position.
static void tiltTerms(Block *body, double share) {
  Operation *yield = body->getTerminator();
  ImplicitLocOpBuilder builder(yield->getLoc(), yield);
  Value position = arith::ConstantIntOp::create(builder, 0, 64);
  for (Value index : body->getArguments())
    position = arith::AddIOp::create(builder, position, index);
  Value tilt = math::SinOp::create(
      builder,
      ConvertOp::create(builder, builder.getF64Type(), position).getResult());
  Value term = yield->getOperand(0);
  Value step =
      arith::MulFOp::create(builder, term, scale(builder, tilt, share));
  yield->setOperand(0, shift(builder, term, step));
}

void nudge(ModuleOp fixed, double share) {
  SmallVector<Operation *> sources;
  SmallVector<Block *> searches;
  DenseSet<Operation *> inexact;
  fixed.walk([&](Operation *op) {
    if (mayBeInexact(op))
      sources.push_back(op);
    else if (llvm::none_of(op->getOperands(), [&](Value operand) {
               return inexact.contains(operand.getDefiningOp());
             }))
      return;
    inexact.insert(isa<YieldOp>(op) ? op->getParentOp() : op);
    auto reduce = dyn_cast<ReduceOp>(op->getParentOp());
    if (isa<YieldOp>(op) && reduce && reduce.getType().isInteger(64) &&
        op->getOperand(0).getType().isF64())
      searches.push_back(reduce.getBody());
    if (auto sort = dyn_cast<ArgSortOp>(op))
      if (auto keys = sort.getKeys().getDefiningOp<StatementOp>();
          keys && inexact.contains(keys) &&
          keys.getType().getElementType().isF64())
        searches.push_back(keys.getBody());
  });

  // Unequal shares keep two nudges from cancelling. Users go first, so that the
  // copy of a sum holds no nudges.
  for (auto [number, op] : llvm::enumerate(llvm::reverse(sources)))
    nudgeResult(op, share * (0.5 + getRandomBits(0, number) % 64 / 128.0));
  for (Block *terms : searches)
    tiltTerms(terms, share);
}

} // namespace kgen
