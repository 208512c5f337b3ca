#include "ByteProducts.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"

using namespace mlir;
using namespace mlir::kgen;

/// Shared subexpressions could make the list exponentially long.
constexpr size_t kMaxFactors = 16;

/// The 8-bit tensor whose values `value` has exactly, or null.
static Value getByteTensor(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (type.getIntOrFloatBitWidth() <= 8)
    return type.isInteger(1) ? Value() : value;
  MappedOp mapped = getMappedOp(value);
  Value bytes =
      mapped.is<ConvertOp>() ? getByteTensor(mapped.operands[0]) : Value();
  // A cast to a 16-bit float asks for that type's accumulation.
  bool keepsFloat8 = isa<FloatType>(type) && type.getIntOrFloatBitWidth() > 16;
  return bytes && (keepsFloat8 || getElementTypeOrSelf(bytes).isInteger())
             ? bytes
             : Value();
}

/// Splits a product of integers, even once it has become a float.
static void splitIntegers(Value value, SmallVectorImpl<Factor> &factors) {
  MappedOp mapped = getMappedOp(value);
  if (mapped.is<ConvertOp>() && getElementTypeOrSelf(value).isF32())
    mapped = getMappedOp(mapped.operands[0]);
  if (!mapped.is<arith::MulIOp>() || factors.size() > kMaxFactors)
    return factors.push_back({value});
  for (Value operand : mapped.operands)
    splitIntegers(operand, factors);
}

/// Takes `value - zero point` apart; any other value has no zero point.
static std::pair<Value, Value> splitZeroPoint(Value value, ValueRange along) {
  MappedOp mapped = getMappedOp(value);
  if (mapped.is<ConvertOp>() && getElementTypeOrSelf(value).isF32())
    mapped = getMappedOp(mapped.operands[0]);
  if (mapped.is<arith::SubIOp>() && !variesAlong(mapped.operands[1], along))
    return {mapped.operands[0], mapped.operands[1]};
  return {value, {}};
}

std::optional<ByteProduct> ByteProduct::match(MaskOp terms) {
  std::optional<ByteProduct> product = matchWithZeroPoints(terms);
  return product && !product->hasZeroPoints() ? product : std::nullopt;
}

std::optional<ByteProduct> ByteProduct::matchWithZeroPoints(MaskOp terms) {
  SmallVector<Factor> floats, factors;
  collectFactors(terms.getValue(), terms.getAlong(), floats);
  for (Factor factor : floats) {
    if (factor.isDivisor)
      factors.push_back(factor);
    else
      splitIntegers(factor.value, factors);
  }

  ByteProduct product;
  for (Factor factor : factors) {
    auto [shifted, zeroPoint] = splitZeroPoint(factor.value, terms.getAlong());
    Value bytes = getByteTensor(shifted);
    bool isOperand = bytes && !factor.isDivisor && !product.rhs &&
                     llvm::all_of(terms.getAlong(), [&](Value iota) {
                       return variesAlong(bytes, iota);
                     });
    if (!isOperand) {
      product.scales.push_back(factor);
      continue;
    }
    product.zeroPoints[product.lhs ? 1 : 0] = zeroPoint;
    (product.lhs ? product.rhs : product.lhs) = bytes;
  }
  auto hasOwnDim = [](Value one, Value other) {
    return llvm::any_of(getDims(one),
                        [&](StringAttr dim) { return !hasDim(other, dim); });
  };
  if (!product.rhs || !hasOwnDim(product.lhs, product.rhs) ||
      !hasOwnDim(product.rhs, product.lhs) ||
      getElementTypeOrSelf(product.lhs).isInteger() !=
          getElementTypeOrSelf(product.rhs).isInteger())
    return std::nullopt;
  return product;
}

Value mlir::kgen::applyScales(KernelBuilder &builder, Value value,
                              ArrayRef<Factor> scales, Type type) {
  value = builder.convert(value, type);
  for (Factor scale : scales) {
    Value factor = builder.convert(scale.value, type);
    value = scale.isDivisor    ? builder.apply<arith::DivFOp>({value, factor})
            : type.isInteger() ? builder.apply<arith::MulIOp>({value, factor})
                               : builder.apply<arith::MulFOp>({value, factor});
  }
  return value;
}

MaskOp mlir::kgen::getSummedTerms(Operation *op) {
  if (!isa_and_nonnull<arith::AddFOp, arith::AddIOp>(getMergeOp(op)))
    return {};
  auto terms = op->getOperand(0).getDefiningOp<MaskOp>();
  return terms && !terms.getFill().getType().isF64() ? terms : nullptr;
}
