#include "Arithmetic.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::kgen::frontend;

/// Up to this power, a product is faster than `pow` and about as accurate.
static constexpr double kMaxMultipliedPower = 16;

Value Arithmetic::boolean(bool value) {
  return arith::ConstantOp::create(builder, loc, builder.getBoolAttr(value));
}

Value Arithmetic::integer(int64_t value) {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getI64IntegerAttr(value));
}

Value Arithmetic::real(double value) {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getF64FloatAttr(value));
}

Value Arithmetic::convert(Value value, Type type) {
  return create<ConvertOp>(type, value);
}

Value Arithmetic::widen(Value value) {
  if (isBool(value))
    return value;
  return isFloat(value) ? toFloat(value) : toInteger(value);
}

Value Arithmetic::promote(Value value, Value other) {
  if (isFloat(other))
    return toFloat(value);
  return isBool(other) ? value : toNumber(value);
}

template <typename IntegerOp, typename FloatOp>
Value Arithmetic::createNumeric(Value lhs, Value rhs) {
  lhs = toNumber(promote(lhs, rhs));
  rhs = promote(rhs, lhs);
  return isFloat(lhs) ? create<FloatOp>(lhs, rhs) : create<IntegerOp>(lhs, rhs);
}

Value Arithmetic::add(Value lhs, Value rhs) {
  return createNumeric<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}

Value Arithmetic::subtract(Value lhs, Value rhs) {
  return createNumeric<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}

Value Arithmetic::multiply(Value lhs, Value rhs) {
  return createNumeric<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}

Value Arithmetic::maximum(Value lhs, Value rhs) {
  return createNumeric<arith::MaxSIOp, arith::MaximumFOp>(lhs, rhs);
}

Value Arithmetic::minimum(Value lhs, Value rhs) {
  return createNumeric<arith::MinSIOp, arith::MinimumFOp>(lhs, rhs);
}

Value Arithmetic::negate(Value value) {
  return isFloat(value) ? create<arith::NegFOp>(value)
                        : subtract(integer(0), value);
}

Value Arithmetic::logicalNot(Value value) {
  value = toBool(value);
  return create<arith::XOrIOp>(value, boolean(true));
}

Value Arithmetic::select(Value condition, Value ifTrue, Value ifFalse) {
  ifTrue = promote(ifTrue, ifFalse);
  ifFalse = promote(ifFalse, ifTrue);
  return create<arith::SelectOp>(toBool(condition), ifTrue, ifFalse);
}

Value Arithmetic::compare(StringRef symbol, Value lhs, Value rhs) {
  using I = arith::CmpIPredicate;
  using F = arith::CmpFPredicate;
  std::pair<I, F> predicates = llvm::StringSwitch<std::pair<I, F>>(symbol)
                                   .Case("<", {I::slt, F::OLT})
                                   .Case("<=", {I::sle, F::OLE})
                                   .Case(">", {I::sgt, F::OGT})
                                   .Case(">=", {I::sge, F::OGE})
                                   .Case("==", {I::eq, F::OEQ})
                                   .Case("!=", {I::ne, F::UNE});
  lhs = toNumber(promote(lhs, rhs));
  rhs = promote(rhs, lhs);
  return isFloat(lhs) ? create<arith::CmpFOp>(predicates.second, lhs, rhs)
                      : create<arith::CmpIOp>(predicates.first, lhs, rhs);
}

/// Python's `divmod`. The quotient comes from the exact remainder, since
/// `floor(lhs / rhs)` is one too large where the division rounds up.
std::pair<Value, Value> Arithmetic::divideFloats(Value lhs, Value rhs) {
  Value zero = real(0);
  Value rest = create<arith::RemFOp>(lhs, rhs);
  Value restIsNegative = compare("<", rest, zero);
  Value signsDiffer =
      create<arith::XOrIOp>(restIsNegative, compare("<", rhs, zero));
  Value wraps = create<arith::AndIOp>(signsDiffer, compare("!=", rest, zero));
  Value truncated = create<math::RoundEvenOp>(
      create<arith::DivFOp>(subtract(lhs, rest), rhs));
  Value floored = subtract(truncated, wraps);
  Value byZero = create<arith::DivFOp>(lhs, rhs);
  Value quotient = select(compare("==", rhs, zero), byZero, floored);
  return {quotient, select(wraps, add(rest, rhs), rest)};
}

Value Arithmetic::multiplyOut(Value base, unsigned exponent) {
  if (exponent == 0)
    return promote(integer(1), base);
  if (exponent == 1)
    return base;
  Value root = multiplyOut(base, exponent / 2);
  Value square = multiply(root, root);
  return exponent % 2 ? multiply(square, base) : square;
}

Value Arithmetic::power(Value base, Value exponent) {
  base = toNumber(promote(base, exponent));
  if (FloatAttr constant;
      matchPattern(toFloat(exponent), m_Constant(&constant))) {
    double n = constant.getValueAsDouble();
    // As in Python, `2 ** -1` is a float.
    if (n < 0)
      base = toFloat(base);
    if (std::abs(n) == 0.5)
      return n > 0 ? create<math::SqrtOp>(base) : create<math::RsqrtOp>(base);
    if (n == std::trunc(n) && std::abs(n) <= kMaxMultipliedPower)
      return multiplyOut(n < 0 ? create<arith::DivFOp>(real(1), base) : base,
                         static_cast<unsigned>(std::abs(n)));
  }
  exponent = promote(exponent, base);
  if (isFloat(base))
    return create<math::PowFOp>(base, exponent);
  // `ipowi` divides by zero for a negative power of 0; the first power gives 0.
  Value zero = integer(0), isNegative = compare("<", exponent, zero);
  Value traps = create<arith::AndIOp>(isNegative, compare("==", base, zero));
  return create<math::IPowIOp>(base, select(traps, integer(1), exponent));
}

Value Arithmetic::applyBitwise(StringRef symbol, Value lhs, Value rhs) {
  if (isFloat(lhs) || isFloat(rhs))
    return nullptr;
  lhs = promote(lhs, rhs);
  rhs = promote(rhs, lhs);
  if (symbol == "&")
    return create<arith::AndIOp>(lhs, rhs);
  if (symbol == "|")
    return create<arith::OrIOp>(lhs, rhs);
  if (symbol == "^")
    return create<arith::XOrIOp>(lhs, rhs);
  // A count outside [0, 63] shifts every bit out.
  lhs = toInteger(lhs);
  rhs = toInteger(rhs);
  Value last = integer(63), count = create<arith::MinUIOp>(rhs, last);
  if (symbol == ">>")
    return create<arith::ShRSIOp>(lhs, count);
  Value shifted = create<arith::ShLIOp>(lhs, count);
  Value fits = create<arith::CmpIOp>(arith::CmpIPredicate::ule, rhs, last);
  return select(fits, shifted, integer(0));
}

Value Arithmetic::applyUnary(StringRef symbol, Value value) {
  if (symbol == "+")
    return toNumber(value);
  if (symbol == "-")
    return negate(value);
  if (symbol == "not" || isBool(value))
    return logicalNot(value);
  return applyBitwise("^", value, integer(-1));
}

Value Arithmetic::applyBinary(StringRef symbol, Value lhs, Value rhs) {
  if (symbol == "+")
    return add(lhs, rhs);
  if (symbol == "-")
    return subtract(lhs, rhs);
  if (symbol == "*")
    return multiply(lhs, rhs);
  if (symbol == "**")
    return power(lhs, rhs);
  if (symbol == "and" || symbol == "or") {
    if (isBool(lhs) && isBool(rhs))
      return applyBitwise(symbol == "and" ? "&" : "|", lhs, rhs);
    return symbol == "and" ? select(lhs, rhs, lhs) : select(lhs, lhs, rhs);
  }
  if (symbol != "/" && symbol != "//" && symbol != "%")
    return applyBitwise(symbol, lhs, rhs);

  lhs = symbol == "/" ? toFloat(lhs) : toNumber(promote(lhs, rhs));
  rhs = promote(rhs, lhs);
  if (symbol == "/")
    return create<arith::DivFOp>(lhs, rhs);
  if (!isFloat(lhs))
    return symbol == "//" ? create<FloorDivOp>(lhs, rhs)
                          : create<ModOp>(lhs, rhs);
  auto [quotient, remainder] = divideFloats(lhs, rhs);
  return symbol == "//" ? quotient : remainder;
}
