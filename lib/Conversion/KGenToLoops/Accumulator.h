// The running state of a reduction that takes its terms one by one.

#ifndef KGEN_CONVERSION_KGENTOLOOPS_ACCUMULATOR_H
#define KGEN_CONVERSION_KGENTOLOOPS_ACCUMULATOR_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "mlir/IR/Builders.h"

namespace mlir::kgen::loops {

/// Builds the arithmetic of one combiner on terms of one type.
class Accumulator {
public:
  using State = SmallVector<Value>;

  Accumulator(ImplicitLocOpBuilder &builder, Combiner combiner, Type termType)
      : builder(builder), combiner(combiner), type(termType) {}

  /// The state before any term.
  State start();
  /// The state after `term`, whose row-major position is `position`.
  State step(ValueRange state, Value term, Value position);
  Value finish(ValueRange state);

private:
  Value createNumber(double value);
  Value createInteger(int64_t value);
  Value createExtreme(bool isLargest);
  template <typename FloatOp, typename IntegerOp>
  Value combine(Value lhs, Value rhs);
  State stepPosition(ValueRange state, Value term, Value position);
  State stepLogSumExp(ValueRange state, Value term);

  ImplicitLocOpBuilder &builder;
  Combiner combiner;
  Type type;
};

} // namespace mlir::kgen::loops

#endif // KGEN_CONVERSION_KGENTOLOOPS_ACCUMULATOR_H
