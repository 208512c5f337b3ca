#ifndef KGEN_DIALECT_KGEN_UTILS_LAUNCHMEMORY_H
#define KGEN_DIALECT_KGEN_UTILS_LAUNCHMEMORY_H

#include "KGen/Dialect/KGen/IR/ProgramOps.h"

namespace mlir::kgen {

/// The input or allocation that a launch's result lives in. Any other value is
/// its own memory.
inline Value getMemory(Value tensor) {
  while (auto launch = tensor.getDefiningOp<LaunchOp>())
    tensor = launch.getDestinations()[cast<OpResult>(tensor).getResultNumber()];
  return tensor;
}

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_LAUNCHMEMORY_H
