#ifndef KGEN_COMPILER_ACCELERATORSOURCE_H
#define KGEN_COMPILER_ACCELERATORSOURCE_H

#include "KGen/Runtime/Plan.h"
#include "KGen/Target/Accelerator.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::kgen {

/// Adds to a lowered module a function that does what its plan says, and prints
/// the whole as C.
FailureOr<std::string> printAcceleratorSource(ModuleOp lowered,
                                              const ::kgen::Plan &plan,
                                              const accel::Accelerator &target);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_ACCELERATORSOURCE_H
