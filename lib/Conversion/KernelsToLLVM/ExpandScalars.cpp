// The language's conversions, integer divisions and powers, exactly, in
// `arith`.

#include "Number.h"

#include "KGen/Conversion/Passes.h"
#include "KGen/Conversion/Philox.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace mlir::kgen {
#define GEN_PASS_DEF_EXPANDSCALARSPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

constexpr int kFloat32Fraction = 23;
constexpr int kFloat32Bias = 127;

/// The type in which arithmetic sees the bits of `type`.
static Type getCarrier(Type type) {
  if (type.isTF32())
    return Float32Type::get(type.getContext());
  if (type.getIntOrFloatBitWidth() == 8)
    return IntegerType::get(type.getContext(), 8);
  return type;
}

static Number reinterpret(Number x, Type element) {
  if (x.getElementType() == element)
    return x;
  return x.like(UnrealizedConversionCastOp::create(
                    x.getBuilder(), x.getTypeOf(element), Value(x))
                    .getResult(0));
}

/// Rounds f64 to f32 by truncating and setting the last bit if anything was
/// lost. Rounding the result to a narrower float is as good as rounding `x`.
static Number roundToOdd(Number x) {
  Type f32 = x.getBuilder().getF32Type();
  Number nearest = x.cast<arith::TruncFOp>(f32);
  Number back = nearest.cast<arith::ExtFOp>(x.getElementType());
  Number bits = nearest.getBits();
  Number truncated = (back.abs() > x.abs()).select(bits - 1, bits);
  return back.differs(x)
      .select(truncated | 1, bits)
      .cast<arith::BitcastOp>(f32);
}

/// Likewise rounds an i64 so that f64 holds it exactly.
static Number roundIntegerToOdd(Number x) {
  constexpr int64_t exact = int64_t(1) << 53, lost = 0x7ff;
  Number inexact = ((x > exact) | (x < -exact)) & (x & lost).differs(0);
  return inexact.select((x & ~lost) | (lost + 1), x);
}

/// Shifts right, rounding to nearest even.
static Number shiftToNearest(Number bits, int shift) {
  return (bits + ((1 << (shift - 1)) - 1) + ((bits >> shift) & 1)) >> shift;
}

static Number encodeBFloat16(Number x) {
  Builder &types = x.getBuilder();
  Number rounded = shiftToNearest(x.getBits(), 16);
  return x.isNan()
      .select(rounded.like(0x7fc0), rounded)
      .cast<arith::TruncIOp>(types.getI16Type())
      .cast<arith::BitcastOp>(types.getBF16Type());
}

static Number decodeBFloat16(Number x) {
  Builder &types = x.getBuilder();
  return (x.getBits().cast<arith::ExtUIOp>(types.getI32Type()) << 16)
      .cast<arith::BitcastOp>(types.getF32Type());
}

/// x86 would insert a lone f16 into a register that is still in use, and so
/// make each step of a loop wait for the last. The fence keeps the vector
/// whole.
static Number widenLoneHalf(Number x) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  Type f32 = builder.getF32Type();
  Number lanes(builder,
               vector::BroadcastOp::create(
                   builder, VectorType::get(4, x.getElementType()), x));
  Number wide = lanes.cast<arith::ExtFOp>(f32).callIntrinsic(
      "llvm.arithmetic.fence", f32);
  return {builder, vector::ExtractOp::create(builder, wide, 0)};
}

static Number encodeFloat8(Number x, FloatType type) {
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int fraction = static_cast<int>(APFloat::semanticsPrecision(format)) - 1;
  int minExponent = APFloat::semanticsMinExponent(format);
  int shift = kFloat32Fraction - fraction;

  Number size = x.abs().atMost(APFloat::getLargest(format).convertToDouble());
  Number normal = shiftToNearest(size.getBits(), shift) -
                  ((kFloat32Bias + minExponent - 1) << fraction);
  // The last place of this number is the step between subnormals, so adding it
  // does the rounding.
  Number anchor = x.like(std::ldexp(1.0, minExponent + shift));
  Number subnormal = (size + anchor).getBits() - anchor.getBits();
  Number code = (size < std::ldexp(1.0, minExponent)).select(subnormal, normal);
  code = x.isNan().select(code.like(0x7f), code);
  return (code | ((x.getBits() >> 24) & 0x80))
      .cast<arith::TruncIOp>(x.getBuilder().getI8Type());
}

/// Both formats embed in f16, subnormals included.
static Number decodeFloat8(Number byte, Type type) {
  Builder &types = byte.getBuilder();
  auto fromHalfBits = [&](Number bits) {
    return bits.cast<arith::BitcastOp>(types.getF16Type())
        .cast<arith::ExtFOp>(types.getF32Type());
  };
  Number code = byte.cast<arith::ExtSIOp>(types.getI16Type());
  if (isa<Float8E5M2Type>(type))
    return fromHalfBits(code << 8);
  // One exponent bit fewer than f16, and so a bias that is smaller by 8.
  Number value = fromHalfBits((code << 7) & ~0x4000) * 256;
  return (code & 0x7f).equals(0x7f).select(value.like(std::nan("")), value);
}

namespace {

/// Conversions between carriers. The CPU's back end would call a library for
/// each element of a bf16 vector, where a GPU has instructions.
struct Converter {
  bool isGpu;

  /// Gives f32 or f64, exactly.
  Number widen(Number x, Type from) const {
    if (x.getWidth() >= 32)
      return x;
    if (x.getWidth() == 8)
      return decodeFloat8(x, from);
    if (from.isBF16() && !isGpu)
      return decodeBFloat16(x);
    if (Value(x).getType().isF16() && !isGpu)
      return widenLoneHalf(x);
    return x.cast<arith::ExtFOp>(x.getBuilder().getF32Type());
  }

  /// Takes f32 or f64.
  Number round(Number x, FloatType to) const {
    if (to.getWidth() > x.getWidth())
      return x.cast<arith::ExtFOp>(to);
    if (to.getWidth() >= 32)
      return x.cast<arith::TruncFOp>(to);
    if (x.getWidth() == 64)
      x = roundToOdd(x);
    if (to.getWidth() == 8)
      return encodeFloat8(x, to);
    if (to.isBF16() && !isGpu)
      return encodeBFloat16(x);
    return x.cast<arith::TruncFOp>(to);
  }

  Number fromFloat(Number x, Type from, Type to) const {
    x = widen(x, from);
    if (auto floatType = dyn_cast<FloatType>(to))
      return round(x, floatType);
    if (to.isInteger(1))
      return x.differs(0);
    return x.callIntrinsic(to.isUnsignedInteger() ? "llvm.fptoui.sat"
                                                  : "llvm.fptosi.sat",
                           getCarrier(to));
  }

  Number fromInteger(Number x, Type from, Type to) const {
    Builder &types = x.getBuilder();
    if (to.isInteger(1))
      return x.differs(0);
    if (from.isUnsignedInteger() || from.isInteger(1))
      x = x.cast<arith::ExtUIOp>(types.getI32Type());
    if (to.isInteger())
      return to.getIntOrFloatBitWidth() > x.getWidth()
                 ? x.cast<arith::ExtSIOp>(getCarrier(to))
                 : x.cast<arith::TruncIOp>(getCarrier(to));

    // What f32 cannot hold exactly overflows every narrower float but bf16.
    bool needsDouble =
        to.isF64() || (to.isBF16() && from.getIntOrFloatBitWidth() > 16);
    if (to.isBF16() && x.getWidth() == 64)
      x = roundIntegerToOdd(x);
    Type wide = needsDouble ? types.getF64Type() : types.getF32Type();
    return round(x.cast<arith::SIToFPOp>(wide), cast<FloatType>(to));
  }

  Number convert(Number x, Type resultType) const {
    auto plain = [](Type type) {
      return type.isTF32() ? getCarrier(type) : type;
    };
    Type from = plain(x.getElementType()), to = plain(resultType);
    x = reinterpret(x, getCarrier(from));
    if (from != to)
      x = from.isInteger() ? fromInteger(x, from, to) : fromFloat(x, from, to);
    return reinterpret(x, resultType);
  }
};

struct Division {
  Number quotient, remainder;
};

} // namespace

static Division divide(Number a, Number b) {
  APInt constant;
  if (matchPattern(Value(b), m_ConstantInt(&constant)) &&
      constant.isStrictlyPositive() && constant.isPowerOf2())
    return {a >> static_cast<int64_t>(constant.logBase2()), a & (b - 1)};

  // The hardware traps on 0, and on the least integer over -1.
  Number traps = b.equals(0) | b.equals(-1);
  Number divisor = traps.select(b.like(1), b);
  Number quotient = a.apply<arith::DivSIOp>(divisor);
  Number remainder = a.apply<arith::RemSIOp>(divisor);
  Number roundedUp = remainder.differs(0) & ((remainder ^ divisor) < 0);
  return {traps.select(a * b, roundedUp.select(quotient - 1, quotient)),
          roundedUp.select(remainder + divisor, remainder)};
}

/// Squares and multiplies for each bit of the exponent. A negative power
/// truncates to 0, unless the base is 1 or -1.
static Number power(Number base, Number exponent) {
  ImplicitLocOpBuilder &builder = base.getBuilder();
  auto count = [&](int64_t n) {
    return arith::ConstantIntOp::create(builder, n, 32);
  };
  auto loop =
      scf::ForOp::create(builder, count(0), count(base.getWidth()), count(1),
                         ValueRange{base.like(1), base, exponent});
  builder.setInsertionPointToStart(loop.getBody());
  Number product = base.like(loop.getRegionIterArg(0));
  Number square = base.like(loop.getRegionIterArg(1));
  Number bits = base.like(loop.getRegionIterArg(2));
  scf::YieldOp::create(builder, ValueRange{(bits & 1).differs(0).select(
                                               product * square, product),
                                           square * square, bits >> 1});
  builder.setInsertionPointAfter(loop);
  Number vanishes = (exponent < 0) & base.differs(1) & base.differs(-1);
  return vanishes.select(base.like(0), loop.getResult(0));
}

/// tf32 permits a precision and does not demand it, so f64 passes unrounded.
static void bypassTFloat32(ConvertOp op) {
  auto source = op.getValue().getDefiningOp<ConvertOp>();
  if (source && getElementTypeOrSelf(source.getType()).isTF32())
    op.getValueMutable().assign(source.getValue());
}

namespace {

struct ExpandScalarsPass
    : mlir::kgen::impl::ExpandScalarsPassBase<ExpandScalarsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk(bypassTFloat32);
    expandOps(getOperation(),
              [&](ImplicitLocOpBuilder &builder, Operation *op) {
                return expand(Number(builder, op->getOperand(0)), op);
              });
  }

  Value expand(Number x, Operation *op) const {
    if (isa<ConvertOp>(op))
      return Converter{gpu}.convert(x, getElementTypeOrSelf(op->getResult(0)));
    if (isa<FloorDivOp>(op))
      return divide(x, x.like(op->getOperand(1))).quotient;
    if (isa<ModOp>(op))
      return divide(x, x.like(op->getOperand(1))).remainder;
    if (isa<math::IPowIOp>(op))
      return power(x, x.like(op->getOperand(1)));
    if (isa<UniformOp>(op))
      return buildUniform(x.getBuilder(), x, op->getOperand(1),
                          getElementTypeOrSelf(op->getResult(0)));
    return nullptr;
  }
};

} // namespace
