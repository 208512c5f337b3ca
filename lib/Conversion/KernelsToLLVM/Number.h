// Arithmetic on IR values, written as formulas.

#ifndef KGEN_CONVERSION_KERNELSTOLLVM_NUMBER_H
#define KGEN_CONVERSION_KERNELSTOLLVM_NUMBER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

#include <variant>

namespace mlir::kgen {

/// A scalar or a vector, of floats or of signed integers. Each operator builds
/// an op; a literal on its right takes the type of the number on its left.
class Number {
public:
  Number(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Type getElementType() const { return getElementTypeOrSelf(value); }
  unsigned getWidth() const { return getElementType().getIntOrFloatBitWidth(); }
  bool isFloat() const { return isa<FloatType>(getElementType()); }

  /// Another value or a literal.
  using Operand = std::variant<Value, int64_t, double>;

  /// `operand` as a number of this one's type.
  Number like(Operand operand) const;

  /// The type of this shape with another element type.
  Type getTypeOf(Type element) const;

  /// Builds an op that takes this number and then `others`.
  template <typename Op, typename... Operands>
  Number apply(Operands... others) const {
    return {*builder, builder->createOrFold<Op>(value, Value(like(others))...)};
  }

  /// Builds a cast to another element type.
  template <typename Op>
  Number cast(Type element) const {
    if (element == getElementType())
      return *this;
    return {*builder, builder->createOrFold<Op>(getTypeOf(element), value)};
  }

  /// Calls an LLVM intrinsic on this number and then `others`.
  Number callIntrinsic(StringRef name, Type resultElement,
                       ValueRange others = {}) const;

  Number getBits() const;
  Number abs() const;
  Number isNan() const;

  /// This truth value chooses.
  Number select(Number ifTrue, Operand ifFalse) const;

  /// These two keep a NaN.
  Number atLeast(Operand bound) const;
  Number atMost(Operand bound) const;

  Number operator+(Operand rhs) const;
  Number operator-(Operand rhs) const;
  Number operator*(Operand rhs) const;
  Number operator&(Operand rhs) const { return apply<arith::AndIOp>(rhs); }
  Number operator|(Operand rhs) const { return apply<arith::OrIOp>(rhs); }
  Number operator^(Operand rhs) const { return apply<arith::XOrIOp>(rhs); }
  Number operator<<(Operand rhs) const { return apply<arith::ShLIOp>(rhs); }
  Number operator>>(Operand rhs) const { return apply<arith::ShRSIOp>(rhs); }

  /// As in C++, only `differs` is true of a NaN.
  Number operator<(Operand rhs) const;
  Number operator>(Operand rhs) const;
  Number equals(Operand rhs) const;
  Number differs(Operand rhs) const;

private:
  Number compare(arith::CmpFPredicate floats, arith::CmpIPredicate integers,
                 Operand rhs) const;

  ImplicitLocOpBuilder *builder;
  Value value;
};

/// Applies a function of scalars to each element of equally shaped `operands`.
/// The function returns the type that it takes first.
Value mapElements(ImplicitLocOpBuilder &builder, ValueRange operands,
                  function_ref<Value(ValueRange)> function);

/// Replaces each op in a kernel for which `expand` builds a value. It visits
/// operands' definitions before their users, and never the ops that it builds.
void expandOps(Operation *root,
               function_ref<Value(ImplicitLocOpBuilder &, Operation *)> expand);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_KERNELSTOLLVM_NUMBER_H
