// Two small integers, or two float8, become 16-bit floats at once and exactly,
// by moving their bits. Conversion instructions run at an eighth of that rate.

#ifndef KGEN_CONVERSION_TILETONVVM_PAIRCONVERTER_H
#define KGEN_CONVERSION_TILETONVVM_PAIRCONVERTER_H

#include "BitOrigins.h"
#include "Thread.h"

namespace mlir::kgen::tile {

/// The scalars for the two halves of a word.
struct Pair {
  Value low, high;

  /// Whether the same one of `Ops` defines both.
  template <typename... Ops>
  bool is() const {
    Operation *first = low.getDefiningOp(), *second = high.getDefiningOp();
    return first && second && first->getName() == second->getName() &&
           (isa<Ops>(first) || ...) &&
           first->getOperandTypes() == second->getOperandTypes();
  }
  Pair operator[](unsigned operand) const {
    return {low.getDefiningOp()->getOperand(operand),
            high.getDefiningOp()->getOperand(operand)};
  }
  Type getType() const { return low.getType(); }
  std::pair<Value, Value> getKey() const { return {low, high}; }
};

class PairConverter {
public:
  PairConverter(Thread &thread, FloatType type);

  /// A vector of the converter's type with the same values, or null.
  Value convert(Pair scalars);
  /// A vector with exactly this value twice, or null.
  Value getConstant(double value);
  /// Whether two integers are known to be smaller in size than `limit`.
  bool areBelow(Pair integers, int64_t limit);

private:
  struct Field;
  struct Whole;

  Integer getWord(Value source, unsigned number);
  std::optional<Field> findField(Value scalar, unsigned width);
  Integer gather(Field low, Field high);

  bool holdsExactly(int64_t lowest, int64_t highest) const;
  std::optional<Whole> convertFields(Pair integers);
  std::optional<Whole> convertSum(Pair integers);
  std::optional<Whole> convertIntegers(Pair integers);
  Value removeBias(const Whole &whole);

  Value join(Pair halves);
  Value convertFloat8(Pair bytes);

  Thread &thread;
  ImplicitLocOpBuilder &builder;
  FloatType type;
  VectorType pairType;
  unsigned fractionBits;
  BitOrigins origins;
};

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_PAIRCONVERTER_H
