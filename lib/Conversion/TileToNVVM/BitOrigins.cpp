#include "BitOrigins.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static const Bit kZero{}, kOne{.isFlipped = true};

static unsigned getWidth(Value scalar) {
  return scalar.getType().getIntOrFloatBitWidth();
}

static Bits getBitsOf(Value source, unsigned first, unsigned count) {
  Bits bits;
  for (unsigned position : llvm::seq(first, first + count))
    bits.push_back({source, position});
  return bits;
}

/// `width` bits from `first` on, which may be negative, with `fill` above them.
static Bits slice(const Bits &bits, int64_t first, unsigned width, Bit fill) {
  Bits result;
  for (int64_t at : llvm::seq(first, first + width))
    result.push_back(at < 0 ? kZero : at < std::ssize(bits) ? bits[at] : fill);
  return result;
}

/// A bit of a bitwise op, or of a sum that has carried nothing so far.
static std::optional<Bit> combine(Operation *op, Bit lhs, Bit rhs) {
  if (rhs.source)
    std::swap(lhs, rhs);
  if (rhs.source)
    return std::nullopt;
  if (isa<arith::AndIOp>(op))
    return rhs == kOne ? lhs : kZero;
  if (isa<arith::OrIOp>(op))
    return rhs == kOne ? kOne : lhs;
  if (isa<arith::AddIOp>(op) && rhs == kOne && lhs != kZero)
    return std::nullopt;
  lhs.isFlipped ^= rhs.isFlipped;
  return lhs;
}

std::optional<APInt> BitOrigins::getConstant(Value scalar) {
  if (!scalar.getType().isSignlessInteger())
    return std::nullopt;
  return getRange(scalar).getConstantValue();
}

std::optional<APInt> BitOrigins::fold(Operation *op) {
  if (op->getNumResults() != 1 || op->getNumRegions() > 0)
    return std::nullopt;
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands()) {
    std::optional<APInt> constant = getConstant(operand);
    if (!constant)
      return std::nullopt;
    operands.push_back(IntegerAttr::get(operand.getType(), *constant));
  }
  SmallVector<OpFoldResult> results;
  APInt constant;
  if (failed(op->fold(operands, results)) || results.empty() ||
      !matchPattern(dyn_cast<Attribute>(results.front()),
                    m_ConstantInt(&constant)))
    return std::nullopt;
  return constant;
}

unsigned BitOrigins::countLowZeros(Value scalar) {
  const Bits &bits = getBits(scalar);
  return llvm::find_if(bits, [](Bit bit) { return bit != kZero; }) -
         bits.begin();
}

/// Gives no bits for an op that does more than move them.
Bits BitOrigins::traceByConstant(Operation *op, const APInt &constant) {
  const Bits &bits = getBits(op->getOperand(0));
  unsigned width = bits.size();
  bool isShift = isa<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op);
  if (!isShift && !(constant.isPowerOf2() && constant.isStrictlyPositive()))
    return {};
  auto count = static_cast<int64_t>(isShift ? constant.getLimitedValue(width)
                                            : constant.logBase2());
  if (isa<arith::ShLIOp, arith::MulIOp>(op))
    return slice(bits, -count, width, kZero);
  if (isa<arith::ShRUIOp, arith::DivUIOp>(op))
    return slice(bits, count, width, kZero);
  if (isa<arith::ShRSIOp, FloorDivOp>(op))
    return slice(bits, count, width, bits.back());
  if (isa<arith::RemUIOp, ModOp>(op))
    return slice(slice(bits, 0, count, kZero), 0, width, kZero);
  return {};
}

Bits BitOrigins::trace(Value scalar) {
  unsigned width = getWidth(scalar);
  Bits own = getBitsOf(scalar, 0, width);
  auto withLowZeros = [&](unsigned count) {
    std::fill_n(own.begin(), std::min(count, width), kZero);
    return own;
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(scalar))
    return withLowZeros(std::min(countLowZeros(loop.getLowerBound()),
                                 countLowZeros(loop.getStep())));
  Operation *op = scalar.getDefiningOp();
  if (!op)
    return own;
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return getBitsOf(extract.getSource(),
                     extract.getStaticPosition().front() * width, width);
  if (isa<UnrealizedConversionCastOp>(op))
    return getBits(op->getOperand(0));
  if (!scalar.getType().isInteger() ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>))
    return own;

  if (std::optional<APInt> constant = fold(op)) {
    for (auto [position, bit] : llvm::enumerate(own))
      bit = (*constant)[position] ? kOne : kZero;
    return own;
  }
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) ||
      (isa<ConvertOp>(op) && width > 1)) {
    Type from = op->getOperand(0).getType();
    const Bits &bits = getBits(op->getOperand(0));
    bool isSigned =
        isa<arith::ExtSIOp>(op) ||
        (isa<ConvertOp>(op) && !from.isUnsignedInteger() && !from.isInteger(1));
    return slice(bits, 0, width, isSigned ? bits.back() : kZero);
  }
  if (auto select = dyn_cast<arith::SelectOp>(op))
    if (std::optional<APInt> condition = getConstant(select.getCondition()))
      return getBits(op->getOperand(condition->isOne() ? 1 : 2));
  if (op->getNumOperands() != 2)
    return own;

  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::AddIOp>(op)) {
    for (auto [bit, left, right] : llvm::zip(own, getBits(lhs), getBits(rhs))) {
      if (std::optional<Bit> combined = combine(op, left, right))
        bit = *combined;
      else if (isa<arith::AddIOp>(op))
        break;
    }
    return own;
  }
  if (std::optional<APInt> constant = getConstant(rhs))
    if (Bits moved = traceByConstant(op, *constant); !moved.empty())
      return moved;
  return withLowZeros(
      isa<arith::MulIOp>(op) ? countLowZeros(lhs) + countLowZeros(rhs) : 0);
}

ConstantIntRanges BitOrigins::bound(Value scalar, const Bits &bits) {
  APInt least(bits.size(), 0), most(bits.size(), 0);
  for (auto [position, bit] : llvm::enumerate(bits)) {
    least.setBitVal(position, bit == kOne);
    most.setBitVal(position, bit != kZero);
  }
  ConstantIntRanges range = ConstantIntRanges::fromUnsigned(least, most);
  auto op = scalar.getDefiningOp<InferIntRangeInterface>();
  if (!op || least == most || !scalar.getType().isInteger() ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>))
    return range;
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return IntegerValueRange(getRange(operand));
  });
  op.inferResultRangesFromOptional(
      operands, [&](Value, const IntegerValueRange &inferred) {
        if (!inferred.isUninitialized())
          range = range.intersection(inferred.getValue());
      });
  return range;
}

const BitOrigins::Facts &BitOrigins::get(Value scalar) {
  if (auto found = known.find(scalar.getAsOpaquePointer());
      found != known.end())
    return found->second;
  Bits bits = trace(scalar);
  ConstantIntRanges range = bound(scalar, bits);
  return known
      .try_emplace(scalar.getAsOpaquePointer(), Facts{std::move(bits), range})
      .first->second;
}
