#ifndef KGEN_SCHEDULE_PASSES_H
#define KGEN_SCHEDULE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Schedule/Passes.h.inc"

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_PASSES_H
