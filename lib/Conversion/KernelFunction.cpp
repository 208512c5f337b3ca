#include "KGen/Conversion/KernelFunction.h"

#include "KGen/Conversion/Bits.h"

using namespace mlir;

LLVM::LLVMFuncOp mlir::kgen::declareKernelFunction(KernelOp kernel,
                                                   unsigned addressSpace,
                                                   TypeRange extra) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  SmallVector<Type> types;
  for (Type type : kernel.getBody()->getArgumentTypes()) {
    auto memref = dyn_cast<MemRefType>(type);
    types.push_back(memref
                        ? builder.getType<LLVM::LLVMPointerType>(addressSpace)
                        : getBitsType(type));
    types.append(memref ? memref.getNumDynamicDims() : 0, builder.getI64Type());
  }
  llvm::append_range(types, extra);
  auto function = LLVM::LLVMFuncOp::create(
      builder, kernel.getSymName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  types));
  function->setAttr(kGridAttrName, kernel.getGridAttr());
  function.addEntryBlock(builder);
  return function;
}

void mlir::kgen::bindKernelArguments(
    ImplicitLocOpBuilder &builder, KernelOp kernel, LLVM::LLVMFuncOp function,
    function_ref<void(Value, Value)> onScalar,
    function_ref<void(Value, Memory)> onMemory) {
  const auto *parameter = function.getArguments().begin();
  for (Value argument : kernel.getBody()->getArguments()) {
    auto memref = dyn_cast<MemRefType>(argument.getType());
    if (!memref) {
      onScalar(argument, fromBits(builder, *parameter++, argument.getType()));
      continue;
    }
    Memory memory{*parameter++, {}};
    for (int64_t size : memref.getShape())
      memory.sizes.push_back(
          ShapedType::isDynamic(size)
              ? Value(*parameter++)
              : Value(arith::ConstantIntOp::create(builder, size, 64)));
    onMemory(argument, std::move(memory));
  }
}
