#include "KGen/Conversion/Atomics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

void mlir::kgen::emitAtomic(ImplicitLocOpBuilder &builder,
                            arith::AtomicRMWKind kind, Value address,
                            Value value) {
  LLVM::AtomicBinOp op =
      kind == arith::AtomicRMWKind::addf   ? LLVM::AtomicBinOp::fadd
      : kind == arith::AtomicRMWKind::addi ? LLVM::AtomicBinOp::add
                                           : LLVM::AtomicBinOp::min;
  // Only a GPU's pointers have an address space.
  bool isGpu = cast<LLVM::LLVMPointerType>(address.getType()).getAddressSpace();
  LLVM::AtomicRMWOp::create(builder, op, address, value,
                            LLVM::AtomicOrdering::monotonic,
                            isGpu ? "device" : "");
}
