// An earlier kernel that stores an operand of a contraction, in rows that TMA
// can fetch.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_OPERANDKERNEL_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_OPERANDKERNEL_H

#include "KGen/Dialect/KGen/Transforms/Launches.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

class OperandKernel {
public:
  /// Starts a kernel that follows `user` in the module, and will come before
  /// `launch` in the operator. Its rows are padded for elements of type
  /// `stored`.
  OperandKernel(KernelOp user, LaunchOp launch, const Twine &name, Type stored);

  /// Computes a value of the user. The rows run along `row`, or if that is
  /// null, as those of the memory that the value comes from.
  Value compute(Value operand, StringAttr row = {});

  /// Reads all of the tensor that the user reads.
  Value copySource(ReadOp read);

  KernelOp getKernel() const { return kernel; }

  /// Writes the planes, and gives the user's read of the first. If there are
  /// several, the first subscript counts them.
  Value finish(ArrayRef<Value> planes, KernelBuilder &reader);

private:
  KernelOp user, kernel;
  LaunchOp launch;
  Type stored;
  /// The host's values for the new kernel's arguments.
  SmallVector<Value> arguments;
  /// The subscripts of a plane in the new kernel, and in the user.
  SmallVector<Value> written, read;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_OPERANDKERNEL_H
