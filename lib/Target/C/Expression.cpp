#include "Expression.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <charconv>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::c;
using enum Precedence;

bool Expression::isPointer() const {
  return isa_and_present<LLVM::LLVMPointerType>(type);
}

std::string Expression::within(Precedence least) const {
  return precedence < least ? "(" + text + ")" : text;
}

Expression c::call(const Twine &function, ArrayRef<Expression> arguments,
                   Type result) {
  auto texts = llvm::map_range(
      arguments, [](const Expression &argument) { return argument.text; });
  return {(function + "(" + llvm::join(texts, ", ") + ")").str(), result};
}

Expression c::prefix(StringRef symbol, const Expression &operand) {
  if (symbol == "!" && operand.precedence == Unary &&
      operand.text.starts_with('!'))
    return {operand.text.substr(1), operand.type, Unary};
  // Two minus signs would be a decrement.
  return {symbol.str() + operand.within(symbol == "-" ? Primary : Unary),
          operand.type, Unary};
}

Expression c::infix(const Expression &lhs, StringRef symbol,
                    const Expression &rhs, Type result) {
  struct Rule {
    Precedence own, left, right;
  };
  Rule rule =
      llvm::StringSwitch<Rule>(symbol)
          .Cases({"*", "/", "%"}, {Product, Product, Unary})
          .Cases({"+", "-"}, {Sum, Sum, Product})
          .Cases({"&", "|", "^", "<<", ">>"}, {Bits, Unary, Unary})
          .Case("&&", {And, And, And})
          .Case("||", {Or, lhs.precedence == Or ? Or : Compare, Compare})
          .Default({Compare, Sum, Sum});
  return {lhs.within(rule.left) + " " + symbol.str() + " " +
              rhs.within(rule.right),
          result, rule.own};
}

Type c::getUnsigned(Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  return width == 1 ? type
                    : IntegerType::get(type.getContext(), width,
                                       IntegerType::Unsigned);
}

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 16;
}

static uint64_t getBytes(Type type) {
  return type && !isa<NoneType>(type) ? DataLayout().getTypeSize(type) : 1;
}

/// The arguments of `kgen_decode` and `kgen_encode`.
static SmallVector<Expression> withFormat(const Expression &number, Type type) {
  auto format = cast<FloatType>(type);
  unsigned fraction = format.getFPMantissaWidth() - 1;
  return {number,
          {llvm::utostr(format.getWidth() - 1 - fraction), {}},
          {llvm::utostr(fraction), {}}};
}

std::string Speller::declare(const Expression &like, StringRef name) {
  if (!like.isPointer())
    return unit.spell(like.type) + " " + name.str();
  return (like.isConst ? "const " : "") + unit.spell(like.target) + " *" +
         name.str();
}

Expression Speller::floatLiteral(const APFloat &value, Type type) {
  if (!value.isFinite()) {
    Expression named{value.isNaN() ? "NAN" : "INFINITY", type};
    if (value.isInfinity() && value.isNegative())
      named = prefix("-", named);
    return type.isF64() ? cast(named, type) : named;
  }
  std::array<char, 32> digits{};
  if (type.isF64())
    std::to_chars(digits.begin(), digits.end(), value.convertToDouble());
  else
    std::to_chars(digits.begin(), digits.end(), value.convertToFloat());
  std::string text = digits.data();
  if (text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return {type.isF64() ? text : text + "f", type,
          value.isNegative() ? Unary : Primary};
}

static Expression integerLiteral(const APInt &bits, Type type) {
  unsigned width = bits.getBitWidth();
  if (width == 1)
    return {bits.isZero() ? "false" : "true", type};
  if (!type.isSignlessInteger())
    return {llvm::utostr(bits.getZExtValue()) + (width == 64   ? "ull"
                                                 : width == 32 ? "u"
                                                               : ""),
            type};
  if (width >= 32 && (bits.isMinSignedValue() || bits.isMaxSignedValue()))
    return {"INT" + llvm::utostr(width) + (bits.isNegative() ? "_MIN" : "_MAX"),
            type};
  return {llvm::itostr(bits.getSExtValue()), type,
          bits.isNegative() ? Unary : Primary};
}

Expression Speller::literal(const APInt &bits, Type type) {
  Expression result = integerLiteral(bits, type);
  if (auto format = dyn_cast<FloatType>(type)) {
    APFloat value(format.getFloatSemantics(), bits);
    if (!isNarrowFloat(type))
      result = floatLiteral(value, type);
    else if (unit.isCuda() && value.isFinite())
      result = call(unit.spell(type), floatLiteral(value, type), type);
    else
      result = reinterpret({result.text, getUnsigned(type)}, type);
  }
  result.bits = bits;
  return result;
}

Expression Speller::cast(const Expression &number, Type type) {
  return {"(" + unit.spell(type) + ")" + number.within(Unary), type, Unary};
}

Expression Speller::reinterpret(const Expression &number, Type type) {
  if (number.type == type || !type.isIntOrFloat() || type.isTF32())
    return number;
  if (number.bits)
    return literal(*number.bits, type);
  auto isHeldAsInteger = [&](Type each) {
    return each.isInteger() || (isNarrowFloat(each) && !unit.isCuda());
  };
  if (isHeldAsInteger(number.type) && isHeldAsInteger(type))
    return cast(number, type);
  if (unit.isCuda())
    return call(unit.require("kgen_bit_cast") + "<" + unit.spell(type) + ">",
                number, type);
  return call(unit.require("KGEN_BIT_CAST"),
              {{unit.spell(type), {}}, {unit.spell(number.type), {}}, number},
              type);
}

/// Gives a float of under 32 bits as a `float`, and any other number as it is.
Expression Speller::widen(const Expression &number) {
  Type f32 = Float32Type::get(number.type.getContext());
  if (!isNarrowFloat(number.type))
    return number;
  return unit.isCuda() ? cast(number, f32)
                       : call(unit.require("kgen_decode"),
                              withFormat(number, number.type), f32);
}

/// To a float of under 32 bits, in one rounding.
Expression Speller::round(const Expression &number, Type type) {
  MLIRContext *context = type.getContext();
  Expression wide = number;
  // What a float cannot hold exactly overflows every narrower one but bf16.
  if (number.type.isInteger())
    wide = type.isBF16() && number.type.getIntOrFloatBitWidth() > 16
               ? call(unit.require("kgen_round_to_odd"), number,
                      Float64Type::get(context))
               : cast(number, Float32Type::get(context));
  return unit.isCuda()
             ? call(unit.spell(type), wide, type)
             : call(unit.require("kgen_encode"), withFormat(wide, type), type);
}

Expression Speller::convert(const Expression &number, Type type) {
  if (number.type == type)
    return number;
  Expression wide = widen(number);
  if (wide.type == type)
    return wide;
  if (type.isInteger(1))
    return infix(wide, "!=", {"0", {}}, type);
  if (isNarrowFloat(type))
    return round(wide, type);
  if (wide.type.isInteger() || !type.isInteger())
    return cast(wide, type);

  unsigned width = type.getIntOrFloatBitWidth();
  bool isSigned = type.isSignlessInteger();
  Expression saturated =
      call(unit.require("kgen_saturate"),
           {wide,
            literal(isSigned ? APInt::getSignedMinValue(width)
                             : APInt::getMinValue(width),
                    type),
            literal(isSigned ? APInt::getSignedMaxValue(width)
                             : APInt::getMaxValue(width),
                    type)},
           type);
  return width == 64 ? saturated : cast(saturated, type);
}

Expression Speller::choose(const Expression &condition, Expression ifTrue,
                           Expression ifFalse, Type type) {
  if (type.isInteger(1) && ifFalse.bits && ifFalse.bits->isZero())
    return infix(condition, "&&", ifTrue, type);
  if (ifTrue.isPointer()) {
    ifFalse = retarget(ifFalse, ifTrue.target);
  } else {
    if (ifTrue.type == ifFalse.type || (ifFalse.bits && !ifTrue.bits))
      type = ifTrue.type;
    ifTrue = reinterpret(ifTrue, type);
    ifFalse = reinterpret(ifFalse, type);
  }
  // A small literal is an `int`, and so would their choice be.
  if (ifTrue.bits && ifFalse.bits && type.isSignlessInteger(64))
    ifTrue = cast(ifTrue, type);
  return {.text = condition.within(Or) + " ? " + ifTrue.within(Or) + " : " +
                  ifFalse.within(Or),
          .type = type,
          .precedence = Choice,
          .target = ifTrue.target,
          .isConst = ifTrue.isConst || ifFalse.isConst};
}

Expression Speller::retarget(const Expression &pointer, Type target) {
  if (pointer.target == target)
    return pointer;
  Expression result{.type = pointer.type,
                    .precedence = Unary,
                    .target = target,
                    .isConst = pointer.isConst};
  result.text = "(" + declare(result, "") + ")" + pointer.within(Unary);
  return result;
}

Expression Speller::advance(const Expression &pointer, Type step,
                            const Expression &count) {
  Expression base = pointer;
  if (getBytes(step) != getBytes(pointer.target) ||
      isa_and_present<NoneType>(pointer.target))
    base = retarget(pointer, step.isInteger(8) ? Type() : step);
  Expression result = infix(base, "+", count, base.type);
  result.target = base.target;
  result.isConst = base.isConst;
  result.element = base.within(Primary) + "[" + count.text + "]";
  return result;
}

Expression Speller::dereference(const Expression &pointer, Type type) {
  bool suits = pointer.target && !isa<NoneType>(pointer.target) &&
               getBytes(pointer.target) == getBytes(type);
  Expression typed = suits ? pointer : retarget(pointer, type);
  if (!typed.element.empty())
    return {typed.element, typed.target};
  return {"*" + typed.within(Unary), typed.target, Unary};
}
