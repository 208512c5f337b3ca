#include "Distribution.h"

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

/// Visits the uses of `start`, and the uses of each user's result for which
/// `visit` returns true. Values pass through tensors and conversions unseen.
static void followUses(Value start, function_ref<bool(OpOperand &)> visit) {
  llvm::SetVector<Value> reached;
  reached.insert(start);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      if (isa<YieldOp>(user))
        user = user->getParentOp();
      if (isa<TensorType>(value.getType()) ||
          isa<StatementOp, ConvertOp>(user) || visit(use))
        reached.insert_range(user->getResults());
    }
  }
}

static double countTerms(ReduceOp reduce) {
  return std::max(1.0, countEvaluations(reduce.getBody()) /
                           std::max(1.0, countEvaluations(reduce->getBlock())));
}

/// The reduction whose term `use` is, or null.
static ReduceOp getReduction(OpOperand &use) {
  if (!isa<YieldOp>(use.getOwner()))
    return nullptr;
  return dyn_cast<ReduceOp>(use.getOwner()->getParentOp());
}

/// The range of the index that `value` is, or is a sum or difference of.
static std::optional<int64_t> getIndexRange(Value value, unsigned depth = 2) {
  if (auto index = dyn_cast<BlockArgument>(value))
    return getStaticRange(index);
  Operation *op = value.getDefiningOp();
  if (depth > 0 && isa<arith::AddIOp, arith::SubIOp>(op))
    for (Value operand : op->getOperands())
      if (std::optional<int64_t> range = getIndexRange(operand, depth - 1))
        return range;
  return std::nullopt;
}

/// Subscripts stay inside their tensors, and a length that an index is compared
/// with leaves something of the index's range.
static Integers chooseIntegers(Value argument) {
  std::optional<int64_t> size, length;
  int64_t stride = 1;
  bool isSmall = isa<IntegerType>(argument.getType());
  followUses(argument, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    unsigned number = use.getOperandNumber();
    if (auto load = dyn_cast<LoadOp>(user)) {
      int64_t bound = load.getSource().getType().getDimSize(number - 1);
      size = std::min(size.value_or(bound), bound);
      return false;
    }
    if (isa<arith::CmpIOp>(user) && !length)
      length = getIndexRange(user->getOperand(1 - number));
    if (isa<arith::MulIOp>(user))
      stride = std::max(
          stride,
          getConstantIntValue(user->getOperand(1 - number)).value_or(1));
    if (isa<arith::ShLIOp, arith::ShRSIOp, math::IPowIOp>(user) && number == 1)
      isSmall = true;
    return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp,
               arith::MaxSIOp, arith::SelectOp>(user);
  });

  auto type = cast<IntegerType>(getElementTypeOrSelf(argument));
  if (type.getWidth() == 1)
    return {0, 1};
  int64_t most = type.isUnsigned() ? 255 : llvm::maxIntN(type.getWidth());
  if (size)
    return {0, std::clamp<int64_t>(*size / stride - 1, 0, most)};
  if (length)
    return {1, std::clamp<int64_t>(*length / stride, 1, most)};
  if (isSmall)
    return {1, 7};
  if (type.getWidth() == 8)
    return {most - 255, most};
  return {-100, 100};
}

/// Whether a negative value or zero could bring a NaN or a pole.
static bool mustBePositive(Value argument) {
  bool must = false;
  followUses(argument, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (ReduceOp reduce = getReduction(use))
      return reduce.getType().isFloat();
    bool isFirst = use.getOperandNumber() == 0;
    APFloat exponent(0.0);
    if (isa<math::LogOp, math::Log2Op, math::Log1pOp, math::SqrtOp,
            math::RsqrtOp>(user) ||
        (isa<arith::DivFOp>(user) && !isFirst) ||
        (isa<math::PowFOp>(user) && isFirst &&
         !(matchPattern(user->getOperand(1), m_ConstantFloat(&exponent)) &&
           exponent.isInteger())))
      must = true;
    if (isa<arith::MulFOp>(user))
      return user->getOperand(0) != user->getOperand(1);
    return isa<arith::AddFOp, arith::SubFOp, arith::DivFOp, arith::SelectOp,
               arith::MinimumFOp>(user);
  });
  return must;
}

static bool isScaledByConstant(ReduceOp reduce) {
  return llvm::any_of(reduce->getUsers(), [](Operation *user) {
    return isa<arith::MulFOp, arith::DivFOp>(user) &&
           matchPattern(user->getOperand(1), m_Constant());
  });
}

/// A contraction's last operand is drawn small, as trained weights are, so that
/// the sum is near 1 and an activation after it is not saturated. Factors of a
/// long product are drawn near 1.
static Normal chooseNormal(Value argument) {
  Normal normal{0, 1};
  if (getElementTypeOrSelf(argument).getIntOrFloatBitWidth() == 8)
    return normal;
  followUses(argument, [&](OpOperand &use) {
    ReduceOp reduce = getReduction(use);
    if (!reduce)
      return isa<arith::MulFOp, arith::SelectOp>(use.getOwner());
    double deviation = 1 / std::sqrt(countTerms(reduce));
    SmallVector<Factor> factors = getFactors(reduce);
    if (reduce.getCombiner() == Combiner::Prod)
      normal = {1, deviation};
    else if (reduce.getCombiner() == Combiner::Sum && !factors.empty() &&
             factors.back().input == argument.getDefiningOp() &&
             !isScaledByConstant(reduce))
      normal = {0, deviation};
    return false;
  });
  return normal;
}

Distribution chooseDistribution(Value argument) {
  if (isa<IntegerType>(getElementTypeOrSelf(argument)))
    return chooseIntegers(argument);
  // Staying below 1 also suits log(1 - p).
  if (isa<FloatType>(argument.getType()) || mustBePositive(argument))
    return Uniform{0.1, 0.9};
  return chooseNormal(argument);
}

} // namespace kgen
