#ifndef KGEN_DIALECT_RING_TRANSFORMS_PASSES_H
#define KGEN_DIALECT_RING_TRANSFORMS_PASSES_H

#include "KGen/Dialect/Ring/IR/RingOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen::ring {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Dialect/Ring/Transforms/Passes.h.inc"

} // namespace mlir::kgen::ring

#endif // KGEN_DIALECT_RING_TRANSFORMS_PASSES_H
