#include "KGen/Dialect/KGen/IR/ScalarOps.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"
#include "llvm/ADT/APSInt.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ScalarOps.cpp.inc"

void KGenDialect::registerScalarOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/ScalarOps.cpp.inc"
      >();
}

/// The scalar or the splat's element that `constant` holds, or null.
static Attribute getElement(Attribute constant) {
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constant))
    return splat.getSplatValue<Attribute>();
  return isa_and_present<IntegerAttr, FloatAttr>(constant) ? constant : nullptr;
}

/// The constant of `type` whose elements are all `element`.
static OpFoldResult getUniform(Attribute element, Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped)
    return element;
  if (!shaped.hasStaticShape())
    return {};
  return DenseElementsAttr::get(shaped, element);
}

//===----------------------------------------------------------------------===//
// ConvertOp
//===----------------------------------------------------------------------===//

static bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

static bool isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

LogicalResult ConvertOp::verify() {
  for (Type type : {getValue().getType(), getType()})
    if (!getElementTypeOrSelf(type).isIntOrFloat())
      return emitOpError() << "needs integers or floats, but has " << type;
  return success();
}

/// Whether converting from `narrow` to `wide` and back changes no value.
static bool survivesRoundTrip(Type narrow, Type wide) {
  // Its infinities saturate on the way back.
  if (isa<Float8E5M2Type>(narrow))
    return false;
  auto wideFloat = dyn_cast<FloatType>(wide);
  if (auto narrowFloat = dyn_cast<FloatType>(narrow))
    return wideFloat && !isFloat8(wide) &&
           APFloat::isRepresentableBy(narrowFloat.getFloatSemantics(),
                                      wideFloat.getFloatSemantics());
  return narrow.getIntOrFloatBitWidth() <= (wideFloat
                                                ? wideFloat.getFPMantissaWidth()
                                                : wide.getIntOrFloatBitWidth());
}

/// The exact value of a constant.
static APFloat getExactValue(Attribute element) {
  APFloat value(APFloat::IEEEquad());
  if (auto integer = dyn_cast<IntegerAttr>(element)) {
    value.convertFromAPInt(integer.getValue(), !isUnsigned(integer.getType()),
                           APFloat::rmNearestTiesToEven);
    return value;
  }
  bool losesInfo;
  value = cast<FloatAttr>(element).getValue();
  value.convert(APFloat::IEEEquad(), APFloat::rmNearestTiesToEven, &losesInfo);
  return value;
}

static Attribute convertToFloat(Attribute element, FloatType type) {
  APFloat value = getExactValue(element);
  bool wasNaN = value.isNaN(), wasNegative = value.isNegative(), losesInfo;
  value.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  if (isFloat8(type) && !wasNaN && !value.isFinite())
    value = APFloat::getLargest(type.getFloatSemantics(), wasNegative);
  return FloatAttr::get(type, value);
}

static Attribute convertToInteger(Attribute element, IntegerType type) {
  unsigned width = type.getWidth();
  if (width == 1)
    return IntegerAttr::get(type, APInt(1, !getExactValue(element).isZero()));
  if (auto integer = dyn_cast<IntegerAttr>(element))
    return IntegerAttr::get(type, isUnsigned(integer.getType())
                                      ? integer.getValue().zextOrTrunc(width)
                                      : integer.getValue().sextOrTrunc(width));
  // APFloat saturates, and turns NaN into 0.
  llvm::APSInt result(width, isUnsigned(type));
  bool isExact;
  getExactValue(element).convertToInteger(result, APFloat::rmTowardZero,
                                          &isExact);
  return IntegerAttr::get(type, result);
}

OpFoldResult ConvertOp::fold(FoldAdaptor adaptor) {
  if (getValue().getType() == getType())
    return getValue();
  Type from = getElementTypeOrSelf(getValue());
  Type to = getElementTypeOrSelf(getType());
  if (auto inner = getValue().getDefiningOp<ConvertOp>())
    if (inner.getValue().getType() == getType() && survivesRoundTrip(to, from))
      return inner.getValue();

  // Whether tf32 rounds is for a lowering to choose, and `arith` has no
  // unsigned constants.
  Attribute element = getElement(adaptor.getValue());
  if (!element || to.isTF32() || to.isUnsignedInteger())
    return {};
  if (auto type = dyn_cast<FloatType>(to))
    return getUniform(convertToFloat(element, type), getType());
  return getUniform(convertToInteger(element, cast<IntegerType>(to)),
                    getType());
}

/// The range of an integer of type `from` once it is converted to `to`.
static ConstantIntRanges convertRange(const ConstantIntRanges &range, Type from,
                                      IntegerType to) {
  unsigned fromWidth = from.getIntOrFloatBitWidth(), width = to.getWidth();
  if (width == 1)
    return ConstantIntRanges::fromUnsigned(APInt(1, !range.umin().isZero()),
                                           APInt(1, !range.umax().isZero()));
  if (width == fromWidth)
    return range;
  if (width < fromWidth)
    return intrange::truncRange(range, width);
  return isUnsigned(from) ? intrange::extUIRange(range, width)
                          : intrange::extSIRange(range, width);
}

void ConvertOp::inferResultRangesFromOptional(
    ArrayRef<IntegerValueRange> operands, SetIntLatticeFn setRange) {
  auto to = dyn_cast<IntegerType>(getElementTypeOrSelf(getType()));
  if (!to)
    return setRange(getResult(), IntegerValueRange::getMaxRange(getResult()));
  Type from = getElementTypeOrSelf(getValue());
  // A float may have no range at all, so do not wait for one. And a range of
  // one unsigned value would be turned into a constant that `arith` lacks.
  if (isa<FloatType>(from) || to.isUnsigned())
    return setRange(getResult(), ConstantIntRanges::maxRange(to.getWidth()));
  if (!operands[0].isUninitialized())
    setRange(getResult(), convertRange(operands[0].getValue(), from, to));
}

//===----------------------------------------------------------------------===//
// FloorDivOp and ModOp
//===----------------------------------------------------------------------===//

static APInt floorDivide(const APInt &lhs, const APInt &rhs) {
  if (rhs.isZero())
    return rhs;
  if (rhs.isAllOnes())
    return -lhs;
  return llvm::APIntOps::RoundingSDiv(lhs, rhs, APInt::Rounding::DOWN);
}

static APInt floorModulo(const APInt &lhs, const APInt &rhs) {
  return rhs.isZero() ? rhs : lhs - floorDivide(lhs, rhs) * rhs;
}

static OpFoldResult getZero(Type type) {
  return getUniform(IntegerAttr::get(getElementTypeOrSelf(type), 0), type);
}

/// The folds that `//` and `%` share.
static OpFoldResult foldDivision(Attribute lhs, Attribute rhs, Type type,
                                 APInt (*apply)(const APInt &, const APInt &)) {
  auto dividend = dyn_cast_if_present<IntegerAttr>(getElement(lhs));
  auto divisor = dyn_cast_if_present<IntegerAttr>(getElement(rhs));
  if (dividend && divisor)
    return getUniform(
        IntegerAttr::get(dividend.getType(),
                         apply(dividend.getValue(), divisor.getValue())),
        type);
  if (matchPattern(lhs, m_Zero()) || matchPattern(rhs, m_Zero()))
    return getZero(type);
  return {};
}

OpFoldResult FloorDivOp::fold(FoldAdaptor adaptor) {
  if (matchPattern(adaptor.getRhs(), m_One()))
    return getLhs();
  return foldDivision(adaptor.getLhs(), adaptor.getRhs(), getType(),
                      floorDivide);
}

OpFoldResult ModOp::fold(FoldAdaptor adaptor) {
  if (matchPattern(adaptor.getRhs(), m_One()))
    return getZero(getType());
  return foldDivision(adaptor.getLhs(), adaptor.getRhs(), getType(),
                      floorModulo);
}

/// The signed range that just holds `values`.
static ConstantIntRanges getHull(ArrayRef<APInt> values) {
  auto [low, high] = std::minmax_element(
      values.begin(), values.end(),
      [](const APInt &a, const APInt &b) { return a.slt(b); });
  return ConstantIntRanges::fromSigned(*low, *high);
}

static bool contains(const ConstantIntRanges &range, int64_t value) {
  return range.smin().sle(value) && range.smax().sge(value);
}

static ConstantIntRanges getQuotientRange(const ConstantIntRanges &lhs,
                                          const ConstantIntRanges &rhs) {
  unsigned width = lhs.smin().getBitWidth();
  if (lhs.smin().isMinSignedValue() && contains(rhs, -1))
    return ConstantIntRanges::maxRange(width);
  // On either side of a zero divisor the quotient is monotonic in each operand,
  // so its extremes lie at the corners.
  SmallVector<APInt> divisors{rhs.smin(), rhs.smax()};
  for (int64_t nearZero : {-1, 0, 1})
    if (contains(rhs, nearZero))
      divisors.emplace_back(width, nearZero, /*isSigned=*/true);
  SmallVector<APInt> quotients;
  for (const APInt &divisor : divisors)
    for (const APInt &dividend : {lhs.smin(), lhs.smax()})
      quotients.push_back(floorDivide(dividend, divisor));
  return getHull(quotients);
}

static ConstantIntRanges getRemainderRange(const ConstantIntRanges &lhs,
                                           const ConstantIntRanges &rhs) {
  std::optional<APInt> divisor = rhs.getConstantValue();
  if (divisor &&
      floorDivide(lhs.smin(), *divisor) == floorDivide(lhs.smax(), *divisor))
    return getHull(
        {floorModulo(lhs.smin(), *divisor), floorModulo(lhs.smax(), *divisor)});
  APInt zero = APInt::getZero(lhs.smin().getBitWidth());
  APInt low = rhs.smin().isNegative() ? rhs.smin() + 1 : zero;
  APInt high = rhs.smax().isStrictlyPositive() ? rhs.smax() - 1 : zero;
  if (lhs.smin().isNonNegative())
    high = llvm::APIntOps::smin(high, lhs.smax());
  return ConstantIntRanges::fromSigned(low, high);
}

/// Applies `rule` once both operands have a range.
static void inferDivision(Value result, ArrayRef<IntegerValueRange> operands,
                          SetIntLatticeFn setRange,
                          decltype(getQuotientRange) rule) {
  if (!operands[0].isUninitialized() && !operands[1].isUninitialized())
    setRange(result, rule(operands[0].getValue(), operands[1].getValue()));
}

void FloorDivOp::inferResultRangesFromOptional(
    ArrayRef<IntegerValueRange> operands, SetIntLatticeFn setRange) {
  inferDivision(getResult(), operands, setRange, getQuotientRange);
}

void ModOp::inferResultRangesFromOptional(ArrayRef<IntegerValueRange> operands,
                                          SetIntLatticeFn setRange) {
  inferDivision(getResult(), operands, setRange, getRemainderRange);
}
