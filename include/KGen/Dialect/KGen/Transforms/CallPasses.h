#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Dialect/KGen/Transforms/CallPasses.h.inc"

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_CALLPASSES_H
