#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"

#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;
using arith::CmpIPredicate;

namespace {

/// Bounds on what is expanded, so that nothing here overflows or takes long.
constexpr int kMaxVisits = 64;
constexpr int64_t kMaxCoefficient = 1 << 16;
constexpr unsigned kMaxConstantBits = 40;

struct Expansion {
  LinearCondition result;
  int visits = 0;

  LogicalResult add(Value value, int64_t coefficient);
};

} // namespace

static std::optional<int64_t> getConstant(Value value) {
  APInt constant;
  if (matchPattern(skipBroadcasts(value), m_ConstantInt(&constant)) &&
      constant.getSignificantBits() <= kMaxConstantBits)
    return constant.getSExtValue();
  return std::nullopt;
}

LogicalResult Expansion::add(Value value, int64_t coefficient) {
  if (++visits > kMaxVisits || std::abs(coefficient) > kMaxCoefficient)
    return failure();
  value = skipBroadcasts(value);
  Operation *op = value.getDefiningOp();
  if (std::optional<int64_t> constant = getConstant(value)) {
    result.lowest += coefficient * *constant;
    result.highest += coefficient * *constant;
    return success();
  }
  if (auto iota = dyn_cast_or_null<tile::IotaOp>(op)) {
    (coefficient < 0 ? result.lowest : result.highest) +=
        coefficient * (iota.getType().getDimSize(0) - 1);
    return add(iota.getOrigin(), coefficient);
  }
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return success(
        succeeded(add(op->getOperand(0), coefficient)) &&
        succeeded(add(op->getOperand(1),
                      isa<arith::AddIOp>(op) ? coefficient : -coefficient)));
  if (isa_and_nonnull<arith::MulIOp>(op))
    if (std::optional<int64_t> factor = getConstant(op->getOperand(1)))
      return add(op->getOperand(0), coefficient * *factor);
  if (isa<ShapedType>(value.getType()))
    return failure();
  result.scalars[value] += coefficient;
  return success();
}

std::optional<LinearCondition> LinearCondition::match(Value condition) {
  auto compare = skipBroadcasts(condition).getDefiningOp<arith::CmpIOp>();
  if (!compare || !getElementTypeOrSelf(compare.getLhs()).isInteger(64))
    return std::nullopt;
  CmpIPredicate predicate = compare.getPredicate();
  bool isLess =
      llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sle}, predicate);
  if (!isLess &&
      !llvm::is_contained({CmpIPredicate::sgt, CmpIPredicate::sge}, predicate))
    return std::nullopt;

  Expansion expansion;
  if (llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sgt}, predicate))
    expansion.result.lowest = expansion.result.highest = -1;
  if (failed(expansion.add(compare.getLhs(), isLess ? -1 : 1)) ||
      failed(expansion.add(compare.getRhs(), isLess ? 1 : -1)))
    return std::nullopt;
  return expansion.result;
}

Integer LinearCondition::build(ImplicitLocOpBuilder &builder,
                               int64_t variation) const {
  Integer sum(builder, variation);
  for (auto [scalar, coefficient] : scalars) {
    Integer term(builder, scalar);
    // Data may hold the largest integer to mean "no limit". Clamping it far
    // beyond any index keeps the sum from wrapping.
    constexpr int64_t kFar = int64_t{1} << (kMaxConstantBits + 4);
    sum = sum + term.max(-kFar).min(kFar) * coefficient;
  }
  return sum;
}
