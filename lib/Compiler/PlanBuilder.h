#ifndef KGEN_COMPILER_PLANBUILDER_H
#define KGEN_COMPILER_PLANBUILDER_H

#include "KGen/Runtime/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::kgen {

/// Reads the launch plan out of a lowered module, and checks that each kernel
/// takes what its launch passes. A failure comes with a diagnostic.
FailureOr<::kgen::Plan> buildPlan(ModuleOp lowered, bool isGpu);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_PLANBUILDER_H
