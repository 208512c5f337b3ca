#include "Functions.h"

#include <limits>
#include <numbers>

using namespace mlir;
using namespace mlir::kgen::frontend;
using Arguments = ArrayRef<Value>;

template <typename Op>
static Value ofFloat(Arithmetic &b, Arguments args) {
  return b.create<Op>(b.toFloat(args[0]));
}

/// An integer is rounded already.
template <typename Op>
static Value rounding(Arithmetic &b, Arguments args) {
  return isFloat(args[0]) ? b.create<Op>(args[0]) : b.toNumber(args[0]);
}

static Value arctangent(Arithmetic &b, Arguments args) {
  Value y = b.toFloat(args[0]);
  return b.create<math::Atan2Op>(y, b.toFloat(args[1]));
}

static Value absolute(Arithmetic &b, Arguments args) {
  Value x = args[0];
  return isFloat(x) ? b.create<math::AbsFOp>(x) : b.maximum(x, b.negate(x));
}

/// NaN gives 0.
static Value sign(Arithmetic &b, Arguments args) {
  Value x = args[0], zero = b.promote(b.integer(0), x);
  Value isPositive = b.promote(b.compare(">", x, zero), x);
  return b.subtract(isPositive, b.compare("<", x, zero));
}

static Value isNaN(Arithmetic &b, Arguments args) {
  Value x = b.toFloat(args[0]);
  return b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, x, x);
}

static Value isInfinite(Arithmetic &b, Arguments args) {
  Value magnitude = ofFloat<math::AbsFOp>(b, args);
  return b.compare("==", magnitude,
                   b.real(std::numeric_limits<double>::infinity()));
}

static Value maximum(Arithmetic &b, Arguments args) {
  return b.maximum(args[0], args[1]);
}

static Value minimum(Arithmetic &b, Arguments args) {
  return b.minimum(args[0], args[1]);
}

static Value clamp(Arithmetic &b, Arguments args) {
  return b.minimum(b.maximum(args[0], args[1]), args[2]);
}

static Value relu(Arithmetic &b, Arguments args) {
  return b.maximum(args[0], b.integer(0));
}

/// `afn` marks a division inside a named function, which may be approximate.
static Value sigmoid(Arithmetic &b, Arguments args) {
  Value one = b.real(1);
  Value decay = b.create<math::ExpOp>(b.negate(b.toFloat(args[0])));
  return b.create<arith::DivFOp>(one, b.add(one, decay),
                                 arith::FastMathFlags::afn);
}

static Value silu(Arithmetic &b, Arguments args) {
  Value x = b.toFloat(args[0]);
  return b.multiply(x, sigmoid(b, x));
}

static Value gelu(Arithmetic &b, Arguments args) {
  Value x = b.toFloat(args[0]);
  Value erf =
      b.create<math::ErfOp>(b.multiply(x, b.real(std::numbers::sqrt2 / 2)));
  Value half = b.multiply(x, b.real(0.5));
  return b.multiply(half, b.add(erf, b.real(1)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
static Value geluTanh(Arithmetic &b, Arguments args) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  Value x = b.toFloat(args[0]), square = b.multiply(x, x);
  Value curve = b.multiply(square, b.real(kCubic));
  Value slope = b.add(curve, b.real(kLinear));
  return b.multiply(x, sigmoid(b, b.multiply(x, slope)));
}

static Value softplus(Arithmetic &b, Arguments args) {
  constexpr double kLinearAbove = 20;
  Value x = b.toFloat(args[0]);
  Value curve = b.create<math::Log1pOp>(b.create<math::ExpOp>(x));
  return b.select(b.compare(">", x, b.real(kLinearAbove)), x, curve);
}

static constexpr Function kFunctions[] = {
    {"abs", 1, absolute},
    {"atan2", 2, arctangent},
    {"ceil", 1, rounding<math::CeilOp>},
    {"clamp", 3, clamp},
    {"cos", 1, ofFloat<math::CosOp>},
    {"erf", 1, ofFloat<math::ErfOp>},
    {"exp", 1, ofFloat<math::ExpOp>},
    {"exp2", 1, ofFloat<math::Exp2Op>},
    {"expm1", 1, ofFloat<math::ExpM1Op>},
    {"floor", 1, rounding<math::FloorOp>},
    {"gelu", 1, gelu},
    {"gelu_tanh", 1, geluTanh},
    {"isinf", 1, isInfinite},
    {"isnan", 1, isNaN},
    {"log", 1, ofFloat<math::LogOp>},
    {"log1p", 1, ofFloat<math::Log1pOp>},
    {"log2", 1, ofFloat<math::Log2Op>},
    {"max", 2, maximum},
    {"min", 2, minimum},
    {"relu", 1, relu},
    {"round", 1, rounding<math::RoundEvenOp>},
    {"rsqrt", 1, ofFloat<math::RsqrtOp>},
    {"sigmoid", 1, sigmoid},
    {"sign", 1, sign},
    {"silu", 1, silu},
    {"sin", 1, ofFloat<math::SinOp>},
    {"softplus", 1, softplus},
    {"sqrt", 1, ofFloat<math::SqrtOp>},
    {"tan", 1, ofFloat<math::TanOp>},
    {"tanh", 1, ofFloat<math::TanhOp>},
    {"trunc", 1, rounding<math::TruncOp>},
};

ArrayRef<Function> mlir::kgen::frontend::getFunctions() { return kFunctions; }
