// Fast float32 functions. Each polynomial is a minimax fit on the interval that
// its comment names, with the highest power first.

#include "Number.h"

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace mlir::kgen {
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using std::numbers::ln2;
using std::numbers::log2e;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

static Number multiplyAdd(Number a, Number::Operand b, Number::Operand c) {
  return a.apply<math::FmaOp>(b, c);
}

static Number polynomial(Number x, ArrayRef<double> coefficients) {
  Number sum = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = multiplyAdd(sum, x, coefficient);
  return sum;
}

//===----------------------------------------------------------------------===//
// The CPU's exponentials and logarithms
//===----------------------------------------------------------------------===//

/// Adding this rounds a small float to an integer, which shows in the low bits.
constexpr double kRounder = 0x1.8p23;

/// exp(r) * 2^n, for |r| <= ln(2) / 2 and `rounded` = n + kRounder.
static Number scaledExp(Number r, Number rounded) {
  Number mantissa = polynomial(
      r, {0.00831285734, 0.0418903744, 0.166671123, 0.499992299, 1, 1});
  auto powerOfTwo = [&](Number n) {
    return ((n + 127) << 23).cast<arith::BitcastOp>(r.getElementType());
  };
  // Two factors reach past both ends of the exponent's range.
  Number n = rounded.getBits() - rounded.like(kRounder).getBits();
  Number half = n >> 1;
  return mantissa * powerOfTwo(half) * powerOfTwo(n - half);
}

static Number cpuExp(Number x) {
  x = x.atLeast(-105).atMost(89);
  Number rounded = multiplyAdd(x, log2e, kRounder);
  Number n = rounded - kRounder;
  constexpr double ln2High = static_cast<float>(ln2);
  Number r = multiplyAdd(n, ln2High - ln2, multiplyAdd(n, -ln2High, x));
  return scaledExp(r, rounded);
}

static Number cpuExp2(Number x) {
  x = x.atLeast(-151).atMost(128);
  Number rounded = x + kRounder;
  return scaledExp((x - (rounded - kRounder)) * ln2, rounded);
}

/// The logarithm to the base whose logarithm of e is `scale`.
static Number cpuLog(Number x, double scale) {
  Type f32 = x.getElementType();
  Number isSubnormal = x < 0x1p-126;
  Number bits = isSubnormal.select(x * 0x1p23, x).getBits();

  // x = (1 + f) * 2^n, with 1 + f between sqrt(1/2) and sqrt(2).
  Number n = (bits - x.like(std::sqrt(0.5)).getBits()) >> 23;
  Number f = (bits - (n << 23)).cast<arith::BitcastOp>(f32) - 1;
  Number exponent = isSubnormal.select(n - 23, n).cast<arith::SIToFPOp>(f32);
  Number small =
      f * polynomial(f, {-0.100842441, 0.161824839, -0.172434645, 0.199066836,
                         -0.249711958, 0.333347194, -0.50000324, 1});
  Number result = multiplyAdd(exponent, ln2 * scale, small * scale);

  result = (x < kInfinity).select(result, x);
  result = (x < 0).select(x.like(std::nan("")), result);
  return x.equals(0).select(x.like(-kInfinity), result);
}

//===----------------------------------------------------------------------===//
// The GPU's special function unit
//===----------------------------------------------------------------------===//

static Number callUnit(StringRef intrinsic, Number x, ValueRange others = {}) {
  SmallVector<Value> operands{x};
  llvm::append_range(operands, others);
  return x.like(mapElements(x.getBuilder(), operands, [&](ValueRange scalars) {
    return x.like(scalars.front())
        .callIntrinsic(intrinsic, x.getElementType(), scalars.drop_front());
  }));
}

/// `x * factor`, in one product where `x` is itself a constant multiple.
static Number scale(Number x, double factor) {
  auto product = Value(x).getDefiningOp<arith::MulFOp>();
  APFloat constant(0.0F);
  if (product && matchPattern(product.getRhs(), m_ConstantFloat(&constant))) {
    double combined = constant.convertToDouble() * factor;
    if (std::abs(combined) >= 0x1p-20 && std::abs(combined) <= 0x1p20)
      return scale(x.like(product.getLhs()), combined);
  }
  return x * factor;
}

static Number gpuReciprocal(Number x) {
  return callUnit("llvm.nvvm.rcp.approx.ftz.f", x);
}

static Number gpuRsqrt(Number x) {
  return callUnit("llvm.nvvm.rsqrt.approx.ftz.f", x);
}

/// One Newton step makes the root of a perfect square exact. Zero and infinity
/// come out of it as NaN, and are their own roots.
static Number gpuSqrt(Number x) {
  Number inverse = gpuRsqrt(x);
  Number guess = x * inverse;
  Number error = multiplyAdd(guess.apply<arith::NegFOp>(), guess, x);
  Number root = multiplyAdd(error, inverse * 0.5, guess);
  return ((x < 0) | root.equals(root)).select(root, x);
}

/// Whether an error in the last place could change an integer made from `op`.
static bool isRoundedToInteger(arith::DivFOp op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    if (auto convert = dyn_cast<ConvertOp>(user))
      return getElementTypeOrSelf(convert.getType()).isInteger();
    return isa<math::CeilOp, math::FloorOp, math::RoundEvenOp, math::TruncOp>(
        user);
  });
}

/// A product with a reciprocal that all the quotients by `b` share. Scaling
/// keeps the reciprocal of a subnormal finite.
static Number divideByShared(Number a, Number b) {
  Number scale = (b.abs() < 0x1p-126).select(b.like(0x1p24), b.like(1));
  return a * callUnit("llvm.nvvm.div.full", b.like(1), Value(b * scale)) *
         scale;
}

static Value gpuDivide(Number a, arith::DivFOp op) {
  if (isRoundedToInteger(op))
    return nullptr;
  // In this range the reciprocal is normal, and the product cannot overflow.
  APFloat constant(0.0F);
  if (matchPattern(op.getRhs(), m_ConstantFloat(&constant))) {
    double divisor = constant.convertToDouble();
    if (std::abs(divisor) >= 1 && std::abs(divisor) <= 0x1p126)
      return a * (1 / divisor);
  }
  if (bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return a * gpuReciprocal(a.like(op.getRhs()));
  constexpr unsigned kManyUses = 4;
  if (op.getRhs().hasNUsesOrMore(kManyUses))
    return divideByShared(a, a.like(op.getRhs()));
  return callUnit("llvm.nvvm.div.full", a, op.getRhs());
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static bool isFloat32(Operation *op) {
  return getElementTypeOrSelf(op->getResult(0)).isF32();
}

static void allowContraction(arith::ArithFastMathInterface op) {
  if (!isa<arith::AddFOp, arith::MulFOp, arith::SubFOp>(op) || !isFloat32(op))
    return;
  auto flags = op.getFastMathFlagsAttr().getValue();
  op->setAttr(op.getFastMathAttrName(),
              arith::FastMathFlagsAttr::get(
                  op.getContext(), flags | arith::FastMathFlags::contract));
}

namespace {

struct ApproximateMathPass
    : mlir::kgen::impl::ApproximateMathPassBase<ApproximateMathPass> {
  using Base::Base;

  void runOnOperation() override {
    // First, because the expansions rely on their own roundings.
    getOperation().walk(allowContraction);
    expandOps(
        getOperation(), [&](ImplicitLocOpBuilder &builder, Operation *op) {
          return isFloat32(op) ? expand(Number(builder, op->getOperand(0)), op)
                               : nullptr;
        });
  }

  Value expand(Number x, Operation *op) const {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](math::Exp2Op) { return exp2(x); })
        .Case([&](math::ExpOp) {
          return gpu ? exp2(scale(x, log2e)) : cpuExp(x);
        })
        .Case([&](math::TanhOp each) {
          return bitEnumContainsAll(each.getFastmath(),
                                    arith::FastMathFlags::afn)
                     ? roughTanh(x)
                     : tanh(x);
        })
        .Case([&](math::ErfOp) { return erf(x); })
        .Default([&](Operation *) {
          return gpu ? expandForGpu(x, op) : expandForCpu(x, op);
        });
  }

  static Value expandForGpu(Number x, Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](math::RsqrtOp) { return gpuRsqrt(x); })
        .Case([&](math::SqrtOp) { return gpuSqrt(x); })
        .Case([&](arith::DivFOp divide) { return gpuDivide(x, divide); })
        .Default(nullptr);
  }

  static Value expandForCpu(Number x, Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](math::LogOp) { return cpuLog(x, 1); })
        .Case([&](math::Log2Op) { return cpuLog(x, log2e); })
        .Default(nullptr);
  }

  Number exp2(Number x) const {
    return gpu ? callUnit("llvm.nvvm.ex2.approx.ftz", x) : cpuExp2(x);
  }

  Number reciprocal(Number x) const {
    return gpu ? gpuReciprocal(x) : x.like(1).apply<arith::DivFOp>(x);
  }

  /// Its error is small, but not relative to a result near 0.
  Number roughTanh(Number x) const {
    return multiplyAdd(reciprocal(exp2(scale(x, 2 * log2e)) + 1), -2, 1);
  }

  /// A polynomial below 1/2, where `roughTanh` would cancel.
  Number tanh(Number x) const {
    Number size = x.abs();
    Number small =
        x * polynomial(x * x, {-0.0447894455, 0.132067141, -0.333282646, 1});
    Number large = roughTanh(size);
    return (size < 0.5).select(small, large.apply<math::CopySignOp>(x));
  }

  /// A polynomial below 3/4. The other one is log2(1 - erf) from there to 4,
  /// and keeps falling where erf has reached 1.
  Number erf(Number x) const {
    Number size = x.abs();
    Number small =
        x * polynomial(x * x, {0.00415881207, -0.0263602338, 0.11273735,
                               -0.376119296, 1.12837909});
    Number rest =
        exp2(polynomial(size, {-0.00205810154, 0.0243357352, -0.136760526,
                               -0.931457676, -1.62107915, -0.00139737851}));
    Number large = (x.like(1) - rest).apply<math::CopySignOp>(x);
    return (size < 0.75).select(small, large);
  }
};

} // namespace
