// Follows an operator's tensors through the launches that fill and read them.

#ifndef KGEN_DIALECT_KGEN_UTILS_HOSTTENSORS_H
#define KGEN_DIALECT_KGEN_UTILS_HOSTTENSORS_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Utils/LaunchMemory.h"

namespace mlir::kgen {

KernelOp getKernel(LaunchOp launch);

/// Sets the type of an input or an allocation, and of all that lives in it.
/// Gives the kernels' arguments that take it, whose types are left to change.
SmallVector<Value> retype(Value storage, RankedTensorType type);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_HOSTTENSORS_H
