// The functions that a ring's stages call.

#ifndef KGEN_DIALECT_RING_TRANSFORMS_STAGES_H
#define KGEN_DIALECT_RING_TRANSFORMS_STAGES_H

#include "KGen/Dialect/Ring/IR/RingOps.h"

namespace mlir::kgen::ring {

/// Turns a kernel into a function that takes its block's number first, and that
/// can run again and again on some of the threads of a larger block.
void convertToStage(LLVM::LLVMFuncOp kernel);

/// Replaces inline PTX that loads through the read-only cache with invariant
/// loads, which a ring can correct or keep on chip.
void dropCacheHints(LLVM::LLVMFuncOp kernel);

/// Creates a kernel that copies its first tensor, of static `type`, to its
/// second.
LLVM::LLVMFuncOp createCopyKernel(ImplicitLocOpBuilder &builder,
                                  RankedTensorType type);

/// Gives a function the type that its body's arguments now have.
void updateType(LLVM::LLVMFuncOp function);

/// The pointer that `address` is an offset from.
Value getBase(Value address);

} // namespace mlir::kgen::ring

#endif // KGEN_DIALECT_RING_TRANSFORMS_STAGES_H
