#include "Launches.h"

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "Reindexer.h"

using namespace mlir;
using namespace mlir::kgen;

FailureOr<LaunchOp>
mlir::kgen::findLaunch(KernelOp kernel,
                       function_ref<InFlightDiagnostic()> emitError) {
  SmallVector<LaunchOp> launches;
  kernel->getParentOp()->walk([&](LaunchOp launch) {
    if (launch.getKernel() == kernel.getSymName())
      launches.push_back(launch);
  });
  if (launches.size() != 1 ||
      llvm::any_of(kernel.getOps<IotaOp>(), [](IotaOp iota) {
        return iota.getSize() && !isa<BlockArgument>(iota.getSize());
      }))
    return emitError() << "needs a kernel with one launch, which gives it its "
                          "dynamic sizes";
  return launches.front();
}

Value mlir::kgen::addArgument(KernelOp kernel, LaunchOp launch, Value given) {
  Type type = getKernelArgumentType(given.getType());
  launch.getArgumentsMutable().append(given);
  return kernel.getBody()->insertArgument(launch.getArguments().size() - 1,
                                          type, given.getLoc());
}

void mlir::kgen::eraseUnusedArguments(KernelOp kernel, LaunchOp launch) {
  eraseDeadOps(kernel);
  for (unsigned number :
       llvm::reverse(llvm::seq<unsigned>(launch.getArguments().size()))) {
    if (!kernel.getBody()->getArgument(number).use_empty())
      continue;
    kernel.getBody()->eraseArgument(number);
    launch.getArgumentsMutable().erase(number);
  }
}

Value mlir::kgen::getHostSize(ImplicitLocOpBuilder &host, LaunchOp launch,
                              IotaOp iota) {
  if (!iota.getSize())
    return Integer(host, iota.getExpectedSize());
  return launch.getOperand(cast<BlockArgument>(iota.getSize()).getArgNumber());
}
