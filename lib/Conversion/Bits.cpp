#include "KGen/Conversion/Bits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

static unsigned getWidth(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

/// `arith` knows no ui8, and LLVM no float8.
static Value reinterpret(ImplicitLocOpBuilder &builder, Value value,
                         Type type) {
  if (value.getType() == type)
    return value;
  if (getWidth(type) == 8)
    return UnrealizedConversionCastOp::create(builder, type, value)
        .getResult(0);
  return arith::BitcastOp::create(builder, type, value);
}

Type mlir::kgen::getBitsType(Type type) {
  Type bits = IntegerType::get(type.getContext(), std::max(8U, getWidth(type)));
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(bits) : bits;
}

Value mlir::kgen::toBits(ImplicitLocOpBuilder &builder, Value value) {
  Type bits = getBitsType(value.getType());
  if (getWidth(value.getType()) == 1)
    return arith::ExtUIOp::create(builder, bits, value);
  return reinterpret(builder, value, bits);
}

Value mlir::kgen::fromBits(ImplicitLocOpBuilder &builder, Value bits,
                           Type type) {
  if (getWidth(type) > 1)
    return reinterpret(builder, bits, type);
  Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(bits.getType()));
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, bits, zero);
}
