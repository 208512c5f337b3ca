// Two groups' squared distances add up, once each is put right for the distance
// between the groups' means. Unlike a difference of two means, this never
// cancels.

#include "OnlineVariance.h"

#include "Algebra.h"

using namespace mlir;
using namespace mlir::kgen;

/// A shorter row is still on chip for its second pass.
constexpr double kLeastLength = 1 << 13;

/// The terms of a sum with no filter, or null.
static MaskOp getPlainTerms(Operation *op) {
  if (!isa_and_nonnull<arith::AddFOp>(getMergeOp(op)))
    return {};
  auto mask = op->getOperand(0).getDefiningOp<MaskOp>();
  return mask && mask.getConditions().empty() ? mask : nullptr;
}

static bool isMeanOf(Value mean, Value values, ValueRange along,
                     double length) {
  MappedOp quotient = getMappedOp(mean);
  if (!quotient.is<arith::DivFOp>())
    return false;
  MaskOp terms = getPlainTerms(quotient.operands[0].getDefiningOp());
  std::optional<double> count = getFloatConstant(quotient.operands[1]);
  return terms && terms.getValue() == values &&
         llvm::equal(terms.getAlong(), along) && count &&
         std::abs(*count - length) <= length * 0x1p-24;
}

/// Merges two states, either of which may be empty.
static SmallVector<Value> mergeMoments(ImplicitLocOpBuilder &builder,
                                       ValueRange a, ValueRange b) {
  auto add = [&](Value x, Value y) {
    return arith::AddFOp::create(builder, x, y);
  };
  auto times = [&](Value x, Value y) {
    return arith::MulFOp::create(builder, x, y);
  };
  Value count = add(a[0], b[0]);
  Value one =
      arith::ConstantOp::create(builder, builder.getOneAttr(count.getType()));
  Value share = arith::DivFOp::create(
      builder, b[0], arith::MaximumFOp::create(builder, count, one),
      arith::FastMathFlags::afn);
  Value distance = arith::SubFOp::create(builder, b[1], a[1]);
  Value shift = times(distance, share);
  // In this order, an empty side gives 0 before anything can overflow.
  return {count, add(a[1], shift),
          add(add(a[2], b[2]), times(times(shift, a[0]), distance))};
}

void mlir::kgen::rewriteVariance(KernelBuilder &builder, Operation *op) {
  MaskOp squares = getPlainTerms(op);
  MappedOp square = squares ? getMappedOp(squares.getValue()) : MappedOp();
  if (!square.is<arith::MulFOp>() || !llvm::all_equal(square.operands))
    return;
  ValueRange along = squares.getAlong();
  double length = 1;
  for (Value iota : along)
    length *= static_cast<double>(
        std::max<int64_t>(cast<ShapedType>(iota.getType()).getDimSize(0), 0));
  MappedOp distance = getMappedOp(square.operands[0]);
  if (!distance.is<arith::SubFOp>() || length < kLeastLength ||
      !isMeanOf(distance.operands[1], distance.operands[0], along, length))
    return;
  for (WriteOp write : op->getBlock()->getOps<WriteOp>())
    if (variesAlong(write.getValue(), along))
      return;

  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  Value values = distance.operands[0], mean = distance.operands[1];
  Value zero = squares.getFill();
  // The parts need not have every dimension, as a reduction broadcasts them.
  SmallVector<Value> state;
  for (Value part : {builder.getConstant(zero.getType(), 1), values, zero})
    state.push_back(builder.mask(part, {}, along, zero));
  Value total =
      builder.reduce(state, {zero, zero, zero}, along, mergeMoments).back();
  // As written, an infinite mean makes the sum NaN.
  op->getResult(0).replaceAllUsesWith(builder.apply<arith::AddFOp>(
      {total, builder.apply<arith::SubFOp>({mean, mean})}));
}
