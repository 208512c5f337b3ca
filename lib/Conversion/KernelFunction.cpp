#include "KGen/Conversion/KernelFunction.h"

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;

/// Those of a dense tensor follow from its sizes.
static SmallVector<int64_t> getGivenStrides(MemRefType memref) {
  return mlir::kgen::isDense(memref) ? SmallVector<int64_t>()
                                     : mlir::kgen::getStrides(memref);
}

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
    if (memref)
      types.append(
          memref.getNumDynamicDims() +
              llvm::count(getGivenStrides(memref), ShapedType::kDynamic),
          builder.getI64Type());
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
  auto take = [&](ArrayRef<int64_t> numbers) {
    SmallVector<Value> values;
    for (int64_t number : numbers)
      values.push_back(
          ShapedType::isDynamic(number)
              ? Value(*parameter++)
              : Value(arith::ConstantIntOp::create(builder, number, 64)));
    return values;
  };
  for (Value argument : kernel.getBody()->getArguments()) {
    auto memref = dyn_cast<MemRefType>(argument.getType());
    if (!memref) {
      onScalar(argument, fromBits(builder, *parameter++, argument.getType()));
      continue;
    }
    // Braces evaluate in order.
    onMemory(argument, Memory{*parameter++, take(memref.getShape()),
                              take(getGivenStrides(memref))});
  }
}
