#ifndef KGEN_CONVERSION_PASSES_H
#define KGEN_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen {

/// On a lowered kernel that waits by itself for the kernel before it.
constexpr StringLiteral kStartsEarlyAttrName = "kgen.starts_early";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Conversion/Passes.h.inc"

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_PASSES_H
