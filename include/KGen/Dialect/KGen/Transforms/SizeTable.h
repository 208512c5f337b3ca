// The values of an operator's sizes, for one choice of its axes.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_SIZETABLE_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_SIZETABLE_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

#include <string>

namespace mlir::kgen {

class SizeTable {
public:
  using ErrorHandler = function_ref<void(Location, const Twine &)>;

  /// Evaluates every size, taking an axis at its default unless it is in
  /// `axes`. Fails if one is negative, overflows, divides by zero or does not
  /// agree.
  static FailureOr<SizeTable> compute(OperatorOp op,
                                      const DenseMap<Value, int64_t> &axes,
                                      ErrorHandler onError);

  /// The value of an integer that depends on axes and constants alone.
  std::optional<int64_t> lookup(Value value) const;

private:
  void evaluate(Operation *op);
  std::string findFault(Operation *op) const;
  std::string findFault(Value size, const Twine &subject) const;
  std::string findShapeFault(ValueRange sizes, RankedTensorType type,
                             const Twine &subject) const;

  DenseMap<Value, int64_t> values;
  /// Why a value is missing, where its arithmetic is to blame.
  DenseMap<Value, std::string> faults;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_SIZETABLE_H
