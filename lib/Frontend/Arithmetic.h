// The language's operators on values of the compute types: i1, i64 and f64.
//
// Both sides of a condition are evaluated, so nothing built here is undefined
// or poison for any operand.

#ifndef KGEN_LIB_FRONTEND_ARITHMETIC_H
#define KGEN_LIB_FRONTEND_ARITHMETIC_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"
#include "mlir/IR/Builders.h"

namespace mlir::kgen::frontend {

inline bool isBool(Value value) { return value.getType().isInteger(1); }
inline bool isFloat(Value value) { return isa<FloatType>(value.getType()); }

/// Builds scalar ops at one location, folding as it goes. Operands may differ
/// in type: a bool becomes an integer, and an integer a float.
class Arithmetic {
public:
  Arithmetic(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  template <typename Op, typename... Args>
  Value create(Args... args) {
    return builder.createOrFold<Op>(loc, args...);
  }

  Value boolean(bool value);
  Value integer(int64_t value);
  Value real(double value);

  Value convert(Value value, Type type);
  /// From a storage type to its compute type.
  Value widen(Value value);
  Value toBool(Value value) { return convert(value, builder.getI1Type()); }
  Value toInteger(Value value) { return convert(value, builder.getI64Type()); }
  Value toFloat(Value value) { return convert(value, builder.getF64Type()); }
  Value toNumber(Value value) {
    return isBool(value) ? toInteger(value) : value;
  }
  /// `value` in the wider of its own type and `other`'s.
  Value promote(Value value, Value other);

  Value add(Value lhs, Value rhs);
  Value subtract(Value lhs, Value rhs);
  Value multiply(Value lhs, Value rhs);
  Value negate(Value value);
  Value maximum(Value lhs, Value rhs);
  Value minimum(Value lhs, Value rhs);
  Value logicalNot(Value value);
  Value select(Value condition, Value ifTrue, Value ifFalse);
  /// `symbol` is one of `< <= > >= == !=`.
  Value compare(StringRef symbol, Value lhs, Value rhs);

  /// These give null if the operator does not apply to floats.
  Value applyUnary(StringRef symbol, Value value);
  Value applyBinary(StringRef symbol, Value lhs, Value rhs);

private:
  template <typename IntegerOp, typename FloatOp>
  Value createNumeric(Value lhs, Value rhs);
  std::pair<Value, Value> divideFloats(Value lhs, Value rhs);
  Value multiplyOut(Value base, unsigned exponent);
  Value power(Value base, Value exponent);
  Value applyBitwise(StringRef symbol, Value lhs, Value rhs);

  OpBuilder &builder;
  Location loc;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_ARITHMETIC_H
