#include "Terms.h"

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

static void extend(Slice &slice, Value value) {
  Operation *op = value.getDefiningOp();
  if (!op) {
    slice.indices.insert(value);
  } else if (!isa<OperatorOp>(op->getParentOp()) && !slice.ops.contains(op)) {
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    for (Value operand : used)
      extend(slice, operand);
    slice.ops.insert(op);
  }
}

Slice::Slice(Value value) { extend(*this, value); }

SmallVector<Value> accel::getIndicesAround(Operation *op) {
  if (isa<OperatorOp>(op->getParentOp()))
    return {};
  SmallVector<Value> indices = getIndicesAround(op->getParentOp());
  llvm::append_range(indices, op->getBlock()->getArguments());
  return indices;
}

int64_t accel::getRange(Value index) {
  return getStaticRange(cast<BlockArgument>(index));
}

YieldOp accel::getYield(Operation *statementOrReduction) {
  return cast<YieldOp>(statementOrReduction->getRegion(0).front().back());
}

using KnownRanges = DenseMap<Value, IntegerValueRange>;

static IntegerValueRange inferRange(Value value, KnownRanges &known) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  IntegerValueRange range = IntegerValueRange::getMaxRange(value);
  if (Value size = getIndexSize(value); size && !isOpenSize(size)) {
    range = ConstantIntRanges::fromSigned(
        APInt(64, 0), APInt(64, std::max<int64_t>(getRange(value) - 1, 0)));
  } else if (auto op = value.getDefiningOp<InferIntRangeInterface>()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return inferRange(operand, known);
    });
    op.inferResultRangesFromOptional(
        operands, [&](Value result, const IntegerValueRange &inferred) {
          if (result == value && !inferred.isUninitialized())
            range = inferred;
        });
  }
  return known[value] = range;
}

static bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

static std::pair<int64_t, int64_t> getEnds(const ConstantIntRanges &range,
                                           Type type) {
  if (isUnsigned(type))
    return {range.umin().getZExtValue(), range.umax().getZExtValue()};
  return {range.smin().getSExtValue(), range.smax().getSExtValue()};
}

std::pair<int64_t, int64_t> accel::getBounds(Value integer) {
  KnownRanges known;
  return getEnds(inferRange(integer, known).getValue(), integer.getType());
}

double accel::getMagnitude(Value integer) {
  auto [least, greatest] = getBounds(integer);
  return std::max(-double(least), double(greatest));
}

bool accel::holdsMagnitude(Type type, double magnitude) {
  if (auto real = dyn_cast<FloatType>(type))
    return magnitude <= std::exp2(real.getFPMantissaWidth());
  return !isUnsigned(type) &&
         magnitude < std::exp2(type.getIntOrFloatBitWidth() - 1);
}

bool accel::holdsExactly(Type type, Value value) {
  // A cast to tf32 permits a rounding, and does not demand one.
  auto plain = [](Type each) -> Type {
    return each.isTF32() ? Float32Type::get(each.getContext()) : each;
  };
  Type from = plain(value.getType()), to = plain(type);
  if (from == to)
    return true;
  if (auto narrow = dyn_cast<FloatType>(from)) {
    auto wide = dyn_cast<FloatType>(to);
    return wide && APFloat::isRepresentableBy(narrow.getFloatSemantics(),
                                              wide.getFloatSemantics());
  }
  if (isa<FloatType>(to))
    return holdsMagnitude(to, getMagnitude(value));
  auto [least, greatest] = getBounds(value);
  auto [floor, ceiling] =
      getEnds(ConstantIntRanges::maxRange(to.getIntOrFloatBitWidth()), to);
  return floor <= least && greatest <= ceiling;
}

Value accel::skipExactConversions(Value value) {
  auto convert = value.getDefiningOp<ConvertOp>();
  return convert && holdsExactly(value.getType(), convert.getValue())
             ? skipExactConversions(convert.getValue())
             : value;
}

static bool isInside(Value subscript, int64_t size, int64_t margin = 0) {
  auto [least, greatest] = getBounds(subscript);
  return least >= -margin && greatest < size + margin;
}

bool accel::staysInside(mlir::kgen::LoadOp load) {
  return llvm::all_of_zip(
      load.getSubscripts(), load.getSource().getType().getShape(),
      [](Value subscript, int64_t size) { return isInside(subscript, size); });
}

namespace {
/// A sum of multiples of `value // divisor`. Its arithmetic wraps, which is
/// harmless since the whole is used only inside a tensor.
struct SumOfQuotients {
  void add(Value value, int64_t divisor, uint64_t factor) {
    if (++visits > mostVisits || !expand(value, divisor, factor))
      factors[{value, divisor}] += factor;
  }

  /// Fails unless only multiples of indices are left.
  bool copyTo(LinearIndex &linear) const;

private:
  static constexpr int mostVisits = 1024;

  bool expand(Value value, int64_t divisor, uint64_t factor);
  bool expandDivision(Operation *op, int64_t divisor, uint64_t factor);

  llvm::MapVector<std::pair<Value, int64_t>, uint64_t> factors;
  uint64_t constant = 0;
  int visits = 0;
};
} // namespace

bool SumOfQuotients::expandDivision(Operation *op, int64_t divisor,
                                    uint64_t factor) {
  int64_t inner = getConstantIntValue(op->getOperand(1)).value_or(0), both = 0;
  if (inner < 1 || llvm::MulOverflow(inner, divisor, both))
    return false;
  if (isa<FloorDivOp>(op)) {
    add(op->getOperand(0), both, factor);
    return true;
  }
  if (inner % divisor != 0)
    return false;
  add(op->getOperand(0), divisor, factor);
  add(op->getOperand(0), inner, -factor * (inner / divisor));
  return true;
}

bool SumOfQuotients::expand(Value value, int64_t divisor, uint64_t factor) {
  auto [least, greatest] = getBounds(value);
  if (int64_t quotient = llvm::divideFloorSigned(least, divisor);
      quotient == llvm::divideFloorSigned(greatest, divisor)) {
    constant += factor * quotient;
    return true;
  }
  Operation *op = value.getDefiningOp();
  if (isa_and_present<FloorDivOp, ModOp>(op))
    return expandDivision(op, divisor, factor);
  if (divisor > 1)
    return false;
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    add(op->getOperand(0), 1, factor);
    add(op->getOperand(1), 1, isa<arith::AddIOp>(op) ? factor : -factor);
    return true;
  }
  if (isa_and_present<arith::MulIOp>(op))
    for (unsigned side : {0, 1})
      if (auto multiple = getConstantIntValue(op->getOperand(side))) {
        add(op->getOperand(1 - side), 1, factor * *multiple);
        return true;
      }
  return false;
}

bool SumOfQuotients::copyTo(LinearIndex &linear) const {
  linear.offset = int64_t(constant);
  for (auto [term, factor] : factors) {
    if (factor == 0)
      continue;
    if (!isa<BlockArgument>(term.first) || term.second != 1)
      return false;
    linear.strides[term.first] = int64_t(factor);
  }
  return true;
}

std::optional<StridedRead> StridedRead::match(Value value) {
  // Far more than any padding, and far from an overflow.
  constexpr int64_t longestOverhang = 1 << 16;
  auto load = value.getDefiningOp<mlir::kgen::LoadOp>();
  if (!load)
    return std::nullopt;
  StridedRead read;
  read.tensor = load.getSource();
  SumOfQuotients place;
  uint64_t stride = 1;
  for (auto [subscript, size] : llvm::reverse(llvm::zip_equal(
           load.getSubscripts(), load.getSource().getType().getShape()))) {
    place.add(subscript, 1, std::exchange(stride, stride * size));
    if (isInside(subscript, size))
      continue;
    SumOfQuotients alone;
    alone.add(subscript, 1, 1);
    Overhang &overhang = read.overhangs.emplace_back();
    overhang.size = size;
    if (!isInside(subscript, size, longestOverhang) || !alone.copyTo(overhang))
      return std::nullopt;
  }
  return place.copyTo(read) ? std::optional(read) : std::nullopt;
}
