#ifndef KGEN_DIALECT_RING_IR_RINGOPS_H
#define KGEN_DIALECT_RING_IR_RINGOPS_H

#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include "KGen/Dialect/Ring/IR/RingDialect.h.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/Ring/IR/RingOps.h.inc"

namespace mlir::kgen::ring {

/// On parameters of a ring's function. The first holds the name of an input
/// that never changes, the second the bytes of memory that the host never uses.
constexpr StringLiteral kResidentAttrName = "ring.resident";
constexpr StringLiteral kPrivateAttrName = "ring.private";

/// The grid of the function around `op`, which has the most blocks that the
/// ring can use.
GridAttr getGrid(Operation *op);

/// The shared memory that the stages of `ring` take in turns.
int64_t getStageSharedBytes(LLVM::LLVMFuncOp ring);

/// What `ring.serve` needs beside that if it has a window.
constexpr int64_t kWindowFlagBytes = 256;
constexpr int64_t kLargestWindow = 32;

} // namespace mlir::kgen::ring

#endif // KGEN_DIALECT_RING_IR_RINGOPS_H
