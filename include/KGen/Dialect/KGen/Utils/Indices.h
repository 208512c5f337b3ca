// The subscripts of an untiled kernel, as sums of multiples of its indices.

#ifndef KGEN_DIALECT_KGEN_UTILS_INDICES_H
#define KGEN_DIALECT_KGEN_UTILS_INDICES_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"

namespace mlir::kgen {

/// Gives nothing if a term exists only inside a fused generic.
std::optional<LinearForm> expandIndex(Value index);

/// Adds a constant and some values, each times its coefficient.
Value buildIndex(KernelBuilder &builder,
                 ArrayRef<std::pair<Value, int64_t>> terms,
                 int64_t constant = 0);

/// Maps an integer op whose second operand is a constant.
template <typename Op>
Value applyConstant(KernelBuilder &builder, Value index, int64_t constant) {
  return builder.apply<Op>(
      {index, arith::ConstantIntOp::create(builder, constant, 64)});
}

/// A read or a write.
struct MemoryAccess {
  /// Gives nothing for any other op.
  static std::optional<MemoryAccess> match(Operation *op);

  ArrayRef<int64_t> getShape() const {
    return cast<MemRefType>(memory.getType()).getShape();
  }

  Value memory;
  MutableOperandRange subscripts;
};

/// The read that an operand of a contraction merely masks, or null.
ReadOp getMaskedRead(Value operand);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_INDICES_H
