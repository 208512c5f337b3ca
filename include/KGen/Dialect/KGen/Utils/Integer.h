// Infix arithmetic on SSA integers, so that index formulas read as formulas.

#ifndef KGEN_DIALECT_KGEN_UTILS_INTEGER_H
#define KGEN_DIALECT_KGEN_UTILS_INTEGER_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::kgen {

/// A scalar integer, and the builder that emits the ops applied to it. Division
/// and `%` are unsigned; comparisons, `min` and `max` are signed.
class Integer {
public:
  Integer(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  Integer(ImplicitLocOpBuilder &builder, int64_t constant, unsigned width = 64)
      : Integer(builder,
                arith::ConstantIntOp::create(builder, constant, width)) {}

  operator Value() const { return value; }

  /// A constant of the same type.
  Integer like(int64_t constant) const {
    return {*builder, constant, value.getType().getIntOrFloatBitWidth()};
  }
  Integer like(Value other) const { return {*builder, other}; }

  /// Truncates or sign-extends.
  Integer to(unsigned width) const {
    unsigned own = value.getType().getIntOrFloatBitWidth();
    Type type = builder->getIntegerType(width);
    if (own == width)
      return *this;
    return like(own < width
                    ? builder->createOrFold<arith::ExtSIOp>(type, value)
                    : builder->createOrFold<arith::TruncIOp>(type, value));
  }

  /// The other operand is an Integer, a Value or a constant.
  template <typename Op>
  Integer apply(auto other) const {
    return like(builder->createOrFold<Op>(value, Value(like(other))));
  }
  Integer compare(arith::CmpIPredicate predicate, auto other) const {
    return like(builder->createOrFold<arith::CmpIOp>(predicate, value,
                                                     Value(like(other))));
  }

  Integer operator+(auto other) const { return apply<arith::AddIOp>(other); }
  Integer operator-(auto other) const { return apply<arith::SubIOp>(other); }
  Integer operator*(auto other) const { return apply<arith::MulIOp>(other); }
  Integer operator/(auto other) const { return apply<arith::DivUIOp>(other); }
  Integer operator%(auto other) const { return apply<arith::RemUIOp>(other); }
  Integer operator&(auto other) const { return apply<arith::AndIOp>(other); }
  Integer operator|(auto other) const { return apply<arith::OrIOp>(other); }
  Integer operator^(auto other) const { return apply<arith::XOrIOp>(other); }
  Integer min(auto other) const { return apply<arith::MinSIOp>(other); }
  Integer max(auto other) const { return apply<arith::MaxSIOp>(other); }

  Integer operator<(auto other) const {
    return compare(arith::CmpIPredicate::slt, other);
  }
  Integer operator>(auto other) const {
    return compare(arith::CmpIPredicate::sgt, other);
  }
  Integer equals(auto other) const {
    return compare(arith::CmpIPredicate::eq, other);
  }

  /// Chooses by this truth value.
  Integer select(Integer ifTrue, auto ifFalse) const {
    return like(builder->createOrFold<arith::SelectOp>(
        value, Value(ifTrue), Value(ifTrue.like(ifFalse))));
  }

private:
  ImplicitLocOpBuilder *builder;
  Value value;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_INTEGER_H
