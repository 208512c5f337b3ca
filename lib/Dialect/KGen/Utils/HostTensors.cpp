#include "KGen/Dialect/KGen/Utils/HostTensors.h"

using namespace mlir;
using namespace mlir::kgen;

KernelOp mlir::kgen::getKernel(LaunchOp launch) {
  return SymbolTable::lookupNearestSymbolFrom<KernelOp>(
      launch->getParentOp()->getParentOp(), launch.getKernelAttr());
}

SmallVector<Value> mlir::kgen::retype(Value storage, RankedTensorType type) {
  storage.setType(type);
  SmallVector<Value> arguments;
  for (OpOperand &use : storage.getUses()) {
    auto launch = dyn_cast<LaunchOp>(use.getOwner());
    if (!launch)
      continue;
    size_t number = use.getOperandNumber();
    arguments.push_back(getKernel(launch).getBody()->getArgument(number));
    if (size_t inputs = launch.getArguments().size(); number >= inputs)
      arguments.append(retype(launch.getResult(number - inputs), type));
  }
  return arguments;
}
