#include "KGen/Dialect/Tile/Analysis/Progression.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Steps and alignments stay below this, so that their products fit.
constexpr int64_t kLimit = int64_t{1} << 31;

constexpr Progression kUniform{0, 1};

static std::optional<int64_t> getSmallConstant(Value value) {
  APInt constant;
  if (!matchPattern(skipBroadcasts(value), m_ConstantInt(&constant)) ||
      constant.getSignificantBits() > 31)
    return std::nullopt;
  return constant.getSExtValue();
}

static std::optional<Progression> multiply(Progression lhs, Progression rhs,
                                           Operation *op) {
  int64_t alignment = lhs.alignment * rhs.alignment;
  if (auto factor = getSmallConstant(op->getOperand(1)))
    return Progression{lhs.step * *factor, alignment};
  if (auto factor = getSmallConstant(op->getOperand(0)))
    return Progression{rhs.step * *factor, alignment};
  if (lhs.step == 0 && rhs.step == 0)
    return Progression{0, alignment};
  return std::nullopt;
}

static std::optional<Progression> divide(Progression dividend, int64_t divisor,
                                         int64_t width, bool isRemainder) {
  if (dividend.step != 0 && dividend.step % divisor == 0)
    return isRemainder ? Progression{0, std::gcd(dividend.alignment, divisor)}
                       : Progression{dividend.step / divisor,
                                     dividend.alignment % divisor == 0
                                         ? dividend.alignment / divisor
                                         : 1};
  bool crossesNoMultiple = dividend.step == 0 ||
                           (dividend.step == 1 &&
                            std::gcd(dividend.alignment, divisor) % width == 0);
  if (!crossesNoMultiple)
    return std::nullopt;
  return isRemainder
             ? Progression{dividend.step, std::gcd(dividend.alignment, divisor)}
             : kUniform;
}

std::optional<Progression> ProgressionAnalysis::get(Value value, StringAttr dim,
                                                    int64_t width) {
  if (auto found = known.find({value, dim, width}); found != known.end())
    return found->second;
  std::optional<Progression> result = compute(value, dim, width);
  if (result && std::abs(result->step) >= kLimit)
    result.reset();
  if (result && result->alignment >= kLimit)
    result->alignment = std::gcd(result->alignment, kLimit / 2);
  if (!result && getTileSize(value.getType(), dim) == 1)
    result = kUniform;
  return known[{value, dim, width}] = result;
}

std::optional<Progression>
ProgressionAnalysis::compute(Value value, StringAttr dim, int64_t width) {
  if (auto constant = getSmallConstant(value))
    return Progression{0, std::abs(*constant)};
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return Progression{
        0, std::gcd(get(loop.getLowerBound(), dim, width)->alignment,
                    get(loop.getStep(), dim, width)->alignment)};

  Operation *op = value.getDefiningOp();
  if (!op || !(isa<tile::IotaOp, BroadcastOp, tile::LoadOp>(op) ||
               op->hasTrait<OpTrait::Elementwise>()))
    return std::nullopt;
  SmallVector<Progression> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Progression> progression = isa<MemRefType>(operand.getType())
                                                 ? kUniform
                                                 : get(operand, dim, width);
    if (!progression)
      return std::nullopt;
    operands.push_back(*progression);
  }

  if (isa<tile::IotaOp>(op))
    return getTileSize(value.getType(), dim) == 1
               ? kUniform
               : Progression{1, std::gcd(operands[0].alignment, width)};
  // Narrowing casts are made only where the value provably fits.
  if (isa<BroadcastOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    return operands[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return Progression{operands[0].step +
                           (isa<arith::AddIOp>(op) ? 1 : -1) * operands[1].step,
                       std::gcd(operands[0].alignment, operands[1].alignment)};
  if (isa<arith::MulIOp>(op))
    return multiply(operands[0], operands[1], op);
  if (isa<FloorDivOp, ModOp, arith::DivUIOp, arith::RemUIOp>(op))
    if (auto divisor = getSmallConstant(op->getOperand(1)); divisor > 0)
      return divide(operands[0], *divisor, width,
                    isa<ModOp, arith::RemUIOp>(op));
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    if (auto count = getSmallConstant(op->getOperand(1));
        count >= 0 && count < 31)
      return divide(operands[0], int64_t{1} << *count, width,
                    /*isRemainder=*/false);
  if (llvm::any_of(operands, [](Progression each) { return each.step != 0; }))
    return std::nullopt;
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(op))
    return Progression{0,
                       std::gcd(operands[0].alignment, operands[1].alignment)};
  return kUniform;
}
