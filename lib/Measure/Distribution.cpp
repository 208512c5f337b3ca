#include "Distribution.h"

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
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

/// If `use` is a scatter's subscript, or is divided by a constant to give one:
/// the bound that keeps it in range. Notes whether that scatter assigns.
static std::optional<int64_t> getPlaceBound(OpOperand &use, bool &assigns) {
  Operation *user = use.getOwner();
  if (isa<SendOp>(user) && use.getOperandNumber() > 0) {
    ScatterOp scatter = getScatter(user->getParentOfType<StatementOp>());
    assigns |= scatter.assigns();
    return scatter.getType().getDimSize(use.getOperandNumber() - 1);
  }
  int64_t divisor = isa<FloorDivOp>(user)
                        ? getConstantIntValue(user->getOperand(1)).value_or(0)
                        : 0;
  if (divisor > 0)
    for (OpOperand &next : user->getUses())
      if (auto bound = isa<SendOp>(next.getOwner())
                           ? getPlaceBound(next, assigns)
                           : std::nullopt;
          bound && !llvm::MulOverflow(*bound, divisor, *bound))
        return bound;
  return std::nullopt;
}

/// Subscripts stay inside their tensors, and a length that an index is compared
/// with leaves something of the index's range.
static Integers chooseIntegers(Value argument) {
  std::optional<int64_t> size, length;
  int64_t stride = 1;
  bool areDistinct = false;
  bool isSmall = isa<IntegerType>(argument.getType());
  followUses(argument, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    unsigned number = use.getOperandNumber();
    if (auto load = dyn_cast<LoadOp>(user)) {
      int64_t bound = load.getSource().getType().getDimSize(number - 1);
      size = std::min(size.value_or(bound), bound);
      return false;
    }
    if (std::optional<int64_t> bound = getPlaceBound(use, areDistinct)) {
      size = std::min(size.value_or(*bound), *bound);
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
    return {0, std::clamp<int64_t>(*size / stride - 1, 0, most), areDistinct};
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
    else if (!factors.empty() && isRecurrent(reduce))
      normal = {0, deviation / 2};
    else if (reduce.getCombiner() == Combiner::Sum && !factors.empty() &&
             factors.back().input == argument.getDefiningOp() &&
             !isScaledByConstant(reduce))
      normal = {0, deviation};
    return false;
  });
  return normal;
}

/// If `argument` multiplies the earlier elements of a recurrence, how many such
/// elements that reads; else 0. Reductions have their own rule.
static int64_t countDecaying(Value argument) {
  int64_t count = 0;
  followUses(argument, [&](OpOperand &use) {
    Operation *user = use.getOwner();
    auto statement = dyn_cast<StatementOp>(user->getParentOp());
    if (!statement || !isa<arith::MulFOp>(user))
      return false;
    std::optional<Recurrence> recurrence = Recurrence::match(statement);
    if (!recurrence || !recurrence->feeds(*user))
      return true;
    if (!recurrence->feeds(use.get()))
      count = llvm::range_size(statement.getOps<EarlierOp>());
    return false;
  });
  return count;
}

Distribution chooseDistribution(Value argument) {
  if (isa<IntegerType>(getElementTypeOrSelf(argument)))
    return chooseIntegers(argument);
  // Such a recurrence remembers many steps, and yet stays finite.
  if (auto reads = static_cast<double>(countDecaying(argument)); reads > 0)
    return Uniform{0.9 / reads, 1 / reads};
  // Staying below 1 also suits log(1 - p).
  if (isa<FloatType>(argument.getType()) || mustBePositive(argument))
    return Uniform{0.1, 0.9};
  return chooseNormal(argument);
}

} // namespace kgen
