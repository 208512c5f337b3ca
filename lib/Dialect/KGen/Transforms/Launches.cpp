#include "KGen/Dialect/KGen/Transforms/Launches.h"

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

LaunchOp mlir::kgen::keepWrites(KernelOp kernel, LaunchOp launch,
                                function_ref<bool(WriteOp)> keeps) {
  for (WriteOp write : llvm::make_early_inc_range(kernel.getOps<WriteOp>()))
    if (!keeps(write))
      write.erase();
  SmallVector<Value> kept;
  for (Value destination : launch.getDestinations()) {
    unsigned number = launch.getArguments().size() + kept.size();
    if (kernel.getBody()->getArgument(number).use_empty())
      kernel.getBody()->eraseArgument(number);
    else
      kept.push_back(destination);
  }
  OpBuilder host(launch);
  return LaunchOp::create(host, launch.getLoc(), TypeRange(ValueRange(kept)),
                          kernel.getSymName(), launch.getArguments(), kept);
}

void mlir::kgen::replaceLaunch(LaunchOp launch, ArrayRef<LaunchOp> others) {
  IRMapping filled;
  for (LaunchOp other : others)
    filled.map(other.getDestinations(), other.getResults());
  for (auto [destination, result] :
       llvm::zip(launch.getDestinations(), launch.getResults()))
    result.replaceAllUsesWith(filled.lookup(destination));
  launch.erase();
}

static SmallVector<Value> getIotas(const KernelBuilder &builder, Value value) {
  return llvm::map_to_vector(getDims(value), [&](StringAttr dim) -> Value {
    return builder.getIota(dim);
  });
}

std::pair<KernelOp, LaunchOp> mlir::kgen::computeEarlier(KernelOp kernel,
                                                         LaunchOp launch,
                                                         ArrayRef<Value> values,
                                                         StringRef suffix) {
  IRMapping copies;
  auto early = cast<KernelOp>(
      OpBuilder::atBlockEnd(kernel->getBlock()).clone(*kernel, copies));
  early.setSymName((kernel.getSymName() + suffix).str());
  keepWrites(early, launch, [](WriteOp) { return false; }).erase();

  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  KernelBuilder reader(kernel), writer(early);
  SmallVector<Value> workspace;
  for (Value value : values) {
    Type type = cast<RankedTensorType>(value.getType()).dropEncoding();
    workspace.push_back(AllocOp::create(
        host, type,
        llvm::map_to_vector(getIotas(reader, value), [&](Value iota) {
          return getHostSize(host, launch, iota.getDefiningOp<IotaOp>());
        })));
    WriteOp::create(writer, copies.lookup(value),
                    early.getBody()->addArgument(getKernelArgumentType(type),
                                                 value.getLoc()),
                    getIotas(writer, value));
  }
  auto first =
      LaunchOp::create(host, TypeRange(ValueRange(workspace)),
                       early.getSymName(), launch.getArguments(), workspace);
  eraseUnusedArguments(early, first);

  for (auto [value, stored] : llvm::zip(values, first.getResults())) {
    reader.setInsertionPointAfterValue(value);
    Value(value).replaceAllUsesWith(reader.read(
        addArgument(kernel, launch, stored), getIotas(reader, value)));
  }
  eraseUnusedArguments(kernel, launch);
  return {early, first};
}

Value mlir::kgen::getHostSize(ImplicitLocOpBuilder &host, LaunchOp launch,
                              IotaOp iota) {
  if (!iota.getSize())
    return Integer(host, iota.getExpectedSize());
  return launch.getOperand(cast<BlockArgument>(iota.getSize()).getArgNumber());
}

void mlir::kgen::addScratch(KernelOp kernel, LaunchOp launch,
                            ArrayRef<RankedTensorType> types) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  SmallVector<Value> destinations(launch.getDestinations());
  for (RankedTensorType type : types) {
    auto sizes = llvm::map_to_vector(type.getShape(), [&](int64_t size) {
      return Value(Integer(host, size));
    });
    destinations.push_back(AllocOp::create(host, type, sizes));
    kernel.getBody()->addArgument(getKernelArgumentType(type), host.getLoc());
  }
  auto wider =
      LaunchOp::create(host, TypeRange(ValueRange(destinations)),
                       launch.getKernel(), launch.getArguments(), destinations);
  launch.replaceAllUsesWith(wider.getResults().drop_back(types.size()));
  launch.erase();
}
