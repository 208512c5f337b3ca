// The IR's integers wrap, where C's signed ones must not. So arithmetic is
// unsigned, unless the ranges of its operands prove that it need not be.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Operations.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::c;
using Result = std::optional<Expression>;

/// The name of libm's function of doubles, or empty.
static StringRef getLibmName(Operation *op) {
  if (isa<math::Atan2Op, math::CeilOp, math::CopySignOp, math::CosOp,
          math::ErfOp, math::ErfcOp, math::Exp2Op, math::ExpM1Op, math::ExpOp,
          math::FloorOp, math::FmaOp, math::Log1pOp, math::Log2Op, math::LogOp,
          math::RoundOp, math::RsqrtOp, math::SinOp, math::SqrtOp, math::TanOp,
          math::TanhOp, math::TruncOp>(op))
    return op->getName().stripDialect();
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Case(math::AbsFOp::getOperationName(), "fabs")
      .Case(math::PowFOp::getOperationName(), "pow")
      .Case(math::RoundEvenOp::getOperationName(), "rint")
      .Case(arith::RemFOp::getOperationName(), "fmod")
      .Case(arith::MaxNumFOp::getOperationName(), "fmax")
      .Case(arith::MinNumFOp::getOperationName(), "fmin")
      .Default("");
}

namespace {
class Arithmetic {
public:
  Arithmetic(Operation *op, ArrayRef<Expression> operands, Speller &speller,
             const tile::RangeAnalysis &ranges)
      : op(op), type(op->getResult(0).getType()), operands(operands),
        speller(speller), ranges(ranges) {}

  Result spell();

private:
  Type getOperandType() const { return op->getOperand(0).getType(); }
  Expression get(unsigned index) {
    return speller.reinterpret(operands[index],
                               op->getOperand(index).getType());
  }
  bool isAtLeast(unsigned index, int64_t least) const {
    return ranges.getBounds(op->getOperand(index)).first >= least;
  }
  Expression getUnsignedOperand(unsigned index);
  Expression narrow(const Expression &wide);
  bool mayOverflow(StringRef symbol) const;

  Expression plain(StringRef symbol);
  Expression unsignedly(StringRef symbol);
  Expression wrapping(StringRef symbol);
  Expression helper(StringRef name);
  Expression unsignedHelper(StringRef name);
  Expression divide(StringRef symbol, StringRef name);
  Expression compare(arith::CmpIPredicate predicate);
  Result compare(arith::CmpFPredicate predicate);

  Result spellConstant(arith::ConstantOp constant);
  Result spellCast();
  Result spellTruths();
  Result spellIntegers();
  Result spellFloats();

  Operation *op;
  Type type;
  ArrayRef<Expression> operands;
  Speller &speller;
  const tile::RangeAnalysis &ranges;
};
} // namespace

Expression Arithmetic::getUnsignedOperand(unsigned index) {
  const Expression &operand = operands[index];
  if (index > 0 && operand.bits && operand.bits->isNonNegative())
    return get(index);
  return speller.reinterpret(operand, getUnsigned(getOperandType()));
}

/// Undoes the promotion to `int`, or to a helper's `int64_t`.
Expression Arithmetic::narrow(const Expression &wide) {
  unsigned width = type.getIntOrFloatBitWidth();
  bool isPromoted =
      (1 < width && width < 32) || wide.type.getIntOrFloatBitWidth() != width;
  return isPromoted ? speller.cast(wide, type) : wide;
}

bool Arithmetic::mayOverflow(StringRef symbol) const {
  auto [lhsLeast, lhsMost] = ranges.getBounds(op->getOperand(0));
  auto [rhsLeast, rhsMost] = ranges.getBounds(op->getOperand(1));
  __int128 limit = __int128{1} << (type.getIntOrFloatBitWidth() - 1);
  for (__int128 lhs : {lhsLeast, lhsMost})
    for (__int128 rhs : {rhsLeast, rhsMost}) {
      __int128 exact = symbol == "+"   ? lhs + rhs
                       : symbol == "-" ? lhs - rhs
                                       : lhs * rhs;
      if (exact < -limit || exact >= limit)
        return true;
    }
  return false;
}

Expression Arithmetic::plain(StringRef symbol) {
  Expression lhs = get(0), rhs = get(1);
  // A small literal is an `int`.
  if (lhs.bits && type.isInteger(64) && (rhs.bits || symbol == ">>"))
    lhs = speller.cast(lhs, type);
  Expression result = infix(lhs, symbol, rhs, type);
  return type.isInteger() ? narrow(result) : result;
}

Expression Arithmetic::unsignedly(StringRef symbol) {
  if (isAtLeast(0, 0) && isAtLeast(1, 0))
    return plain(symbol);
  return narrow(infix(getUnsignedOperand(0), symbol, getUnsignedOperand(1),
                      getUnsigned(type)));
}

Expression Arithmetic::wrapping(StringRef symbol) {
  if (symbol != "<<" && !mayOverflow(symbol))
    return plain(symbol);
  // Even a `uint16_t` would be promoted to a signed type.
  Expression lhs =
      type.getIntOrFloatBitWidth() >= 32
          ? getUnsignedOperand(0)
          : speller.cast(get(0),
                         getUnsigned(IntegerType::get(op->getContext(), 32)));
  Expression rhs = operands[1].type.isInteger() ? operands[1] : get(1);
  return narrow(infix(lhs, symbol, rhs, lhs.type));
}

Expression Arithmetic::helper(StringRef name) {
  return narrow(call(speller.unit.require(name), {get(0), get(1)},
                     IntegerType::get(op->getContext(), 64)));
}

Expression Arithmetic::unsignedHelper(StringRef name) {
  return narrow(call(speller.unit.require(name),
                     {getUnsignedOperand(0), getUnsignedOperand(1)},
                     getUnsigned(IntegerType::get(op->getContext(), 64))));
}

Expression Arithmetic::divide(StringRef symbol, StringRef name) {
  return isAtLeast(0, 0) && isAtLeast(1, 1) ? plain(symbol) : helper(name);
}

Expression Arithmetic::compare(arith::CmpIPredicate predicate) {
  // In the order of the predicates.
  constexpr StringLiteral kSymbols[] = {"==", "!=", "<",  "<=", ">",
                                        ">=", "<",  "<=", ">",  ">="};
  StringRef symbol = kSymbols[static_cast<size_t>(predicate)];
  if (predicate >= arith::CmpIPredicate::ult)
    return unsignedly(symbol);
  bool isEquality = predicate <= arith::CmpIPredicate::ne;
  if (getOperandType().isInteger(1) && symbol == "==" && operands[1].bits &&
      operands[1].bits->isZero())
    return prefix("!", get(0));
  if (isEquality && operands[0].type.isInteger() && operands[1].bits &&
      operands[1].bits->isNonNegative())
    return infix(operands[0], symbol, get(1), type);
  // As a signed bit, true is -1.
  if (!isEquality && getOperandType().isInteger(1))
    return infix(get(1), symbol, get(0), type);
  return plain(symbol);
}

Result Arithmetic::compare(arith::CmpFPredicate predicate) {
  using enum arith::CmpFPredicate;
  switch (predicate) {
  case OEQ:
    return plain("==");
  case OGT:
    return plain(">");
  case OGE:
    return plain(">=");
  case OLT:
    return plain("<");
  case OLE:
    return plain("<=");
  case UNE:
    return plain("!=");
  case ONE:
    return infix(plain("<"), "||", plain(">"), type);
  case UNO: {
    Expression isNan = call("isnan", get(0), type);
    return op->getOperand(0) == op->getOperand(1)
               ? isNan
               : infix(isNan, "||", call("isnan", get(1), type), type);
  }
  case AlwaysTrue:
    return speller.literal(APInt(1, 1), type);
  case UEQ:
    return prefix("!", *compare(ONE));
  case UGT:
    return prefix("!", plain("<="));
  case UGE:
    return prefix("!", plain("<"));
  case ULT:
    return prefix("!", plain(">="));
  case ULE:
    return prefix("!", plain(">"));
  case ORD:
    return prefix("!", *compare(UNO));
  case AlwaysFalse:
    return speller.literal(APInt(1, 0), type);
  }
  llvm_unreachable("unknown predicate");
}

Result Arithmetic::spellConstant(arith::ConstantOp constant) {
  Attribute value = constant.getValue();
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return speller.literal(integer.getValue(), type);
  if (auto real = dyn_cast<FloatAttr>(value))
    return speller.literal(real.getValue().bitcastToAPInt(), type);
  auto splat = dyn_cast<SplatElementsAttr>(value);
  if (!splat)
    return std::nullopt;
  Expression lane =
      speller.literal(splat.getSplatValue<APInt>(), splat.getElementType());
  return call("make_int4", {lane, lane, lane, lane}, type);
}

Result Arithmetic::spellCast() {
  if (isa<arith::BitcastOp, UnrealizedConversionCastOp>(op))
    return operands[0];
  // tf32 permits a precision and does not demand it.
  if (isa<ConvertOp>(op) && type.isTF32())
    return get(0);
  if (isa<arith::TruncIOp>(op) && type.isInteger(1))
    return speller.convert(infix(get(0), "&", {"1", {}}, getOperandType()),
                           type);
  if (isa<arith::ExtSIOp, arith::SIToFPOp>(op) && getOperandType().isInteger(1))
    return prefix("-", speller.convert(get(0), type));
  if (isa<arith::ExtUIOp, arith::UIToFPOp>(op))
    return speller.convert(isAtLeast(0, 0) &&
                                   operands[0].type == getOperandType()
                               ? operands[0]
                               : getUnsignedOperand(0),
                           type);
  if ((isa<arith::TruncIOp>(op) && operands[0].type.isInteger()) ||
      (isa<arith::ExtSIOp>(op) && operands[0].type.isInteger() &&
       isAtLeast(0, 0)))
    return speller.cast(operands[0], type);
  if (isa<ConvertOp, arith::ExtSIOp, arith::TruncIOp, arith::ExtFOp,
          arith::TruncFOp, arith::SIToFPOp, arith::FPToSIOp>(op))
    return speller.convert(get(0), type);
  return std::nullopt;
}

Result Arithmetic::spellTruths() {
  if (isa<arith::AndIOp, arith::MulIOp, arith::MinUIOp, arith::MaxSIOp>(op))
    return plain("&&");
  if (isa<arith::OrIOp, arith::MaxUIOp, arith::MinSIOp>(op))
    return plain("||");
  if (!isa<arith::XOrIOp, arith::AddIOp, arith::SubIOp>(op))
    return std::nullopt;
  return operands[1].bits && operands[1].bits->isOne() ? prefix("!", get(0))
                                                       : plain("!=");
}

Result Arithmetic::spellIntegers() {
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddIOp) { return wrapping("+"); })
      .Case([&](arith::SubIOp) { return wrapping("-"); })
      .Case([&](arith::MulIOp) { return wrapping("*"); })
      .Case([&](arith::ShLIOp) { return wrapping("<<"); })
      .Case([&](arith::AndIOp) { return plain("&"); })
      .Case([&](arith::OrIOp) { return plain("|"); })
      .Case([&](arith::XOrIOp) { return plain("^"); })
      .Case([&](arith::ShRSIOp) { return plain(">>"); })
      .Case([&](arith::DivSIOp) { return plain("/"); })
      .Case([&](arith::RemSIOp) { return plain("%"); })
      .Case([&](arith::ShRUIOp) { return unsignedly(">>"); })
      .Case([&](arith::DivUIOp) { return unsignedly("/"); })
      .Case([&](arith::RemUIOp) { return unsignedly("%"); })
      .Case([&](arith::MinSIOp) { return helper("kgen_min"); })
      .Case([&](arith::MaxSIOp) { return helper("kgen_max"); })
      .Case([&](arith::MinUIOp) { return unsignedHelper("kgen_umin"); })
      .Case([&](arith::MaxUIOp) { return unsignedHelper("kgen_umax"); })
      .Case([&](math::IPowIOp) { return helper("kgen_power"); })
      .Case([&](FloorDivOp) { return divide("/", "kgen_floor_div"); })
      .Case([&](ModOp) { return divide("%", "kgen_mod"); })
      .Default(std::nullopt);
}

Result Arithmetic::spellFloats() {
  std::string suffix = type.isF32() ? "f" : "";
  auto apply = [&](const Twine &function) {
    SmallVector<Expression> arguments;
    for (unsigned index : llvm::seq(op->getNumOperands()))
      arguments.push_back(get(index));
    return call(function, arguments, type);
  };
  if (isa<math::RsqrtOp>(op) && !speller.unit.isCuda())
    return infix({"1", {}}, "/", apply("sqrt" + suffix), type);
  if (StringRef name = getLibmName(op); !name.empty())
    return apply(name + suffix);
  return TypeSwitch<Operation *, Result>(op)
      .Case([&](arith::AddFOp) { return plain("+"); })
      .Case([&](arith::SubFOp) { return plain("-"); })
      .Case([&](arith::MulFOp) { return plain("*"); })
      .Case([&](arith::DivFOp) { return plain("/"); })
      .Case([&](arith::NegFOp) { return prefix("-", get(0)); })
      .Case([&](arith::MinimumFOp) {
        return apply(speller.unit.require("kgen_minimum" + suffix));
      })
      .Case([&](arith::MaximumFOp) {
        return apply(speller.unit.require("kgen_maximum" + suffix));
      })
      .Case([&](arith::CmpFOp test) { return compare(test.getPredicate()); })
      .Default(std::nullopt);
}

Result Arithmetic::spell() {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return spellConstant(constant);
  if (auto constant = dyn_cast<LLVM::ConstantOp>(op);
      constant && type.isInteger())
    return speller.literal(cast<IntegerAttr>(constant.getValue())
                               .getValue()
                               .sextOrTrunc(type.getIntOrFloatBitWidth()),
                           type);
  if (isa<arith::SelectOp>(op))
    return speller.choose(get(0), operands[1], operands[2], type);
  if (operands.empty() || !getOperandType().isIntOrFloat() ||
      !type.isIntOrFloat())
    return std::nullopt;
  if (Result converted = spellCast())
    return converted;
  if (auto test = dyn_cast<arith::CmpIOp>(op))
    return compare(test.getPredicate());
  if (getOperandType().isInteger())
    return type.isInteger(1) ? spellTruths() : spellIntegers();
  return getOperandType().isF32() || getOperandType().isF64() ? spellFloats()
                                                              : std::nullopt;
}

Result c::spellArithmetic(Operation *op, ArrayRef<Expression> operands,
                          Speller &speller, const tile::RangeAnalysis &ranges) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  Type type = op->getResult(0).getType();
  if (!isa<LLVM::LLVMPointerType>(type) && speller.unit.spell(type).empty())
    return std::nullopt;
  return Arithmetic(op, operands, speller, ranges).spell();
}
