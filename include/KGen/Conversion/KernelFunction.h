// The calling convention of a lowered kernel, which `kgen.launch` describes.

#ifndef KGEN_CONVERSION_KERNELFUNCTION_H
#define KGEN_CONVERSION_KERNELFUNCTION_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::kgen {

/// A tensor as a kernel sees it.
struct Memory {
  Value pointer;
  /// An i64 for every dimension.
  SmallVector<Value> sizes;
  /// Likewise, in elements; none if the tensor is dense and aligned.
  SmallVector<Value> strides = {};
};

/// Creates the kernel's function, with an empty body and `extra` parameters
/// after the kernel's own.
LLVM::LLVMFuncOp declareKernelFunction(KernelOp kernel, unsigned addressSpace,
                                       TypeRange extra = {});

/// Emits the reading of the function's parameters, and reports what each of the
/// kernel's arguments becomes.
void bindKernelArguments(ImplicitLocOpBuilder &builder, KernelOp kernel,
                         LLVM::LLVMFuncOp function,
                         function_ref<void(Value, Value)> onScalar,
                         function_ref<void(Value, Memory)> onMemory);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_KERNELFUNCTION_H
