#include "KGen/Target/Target.h"

#include "llvm/Support/Threading.h"

using namespace mlir::kgen;

llvm::ArrayRef<Target> mlir::kgen::getTargets() {
  static const Target targets[] = {
      {.name = "cpu",
       .multiprocessors = llvm::hardware_concurrency().compute_thread_count()},
      {.name = "sm_90a",
       .isGpu = true,
       .multiprocessors = 132,
       .sharedBytes = 227 << 10,
       .hasWgmma = true,
       .hasClusters = true,
       .computeCapability = 90},
      // The least shared memory of any GPU that runs sm_80 code.
      {.name = "sm_80",
       .isGpu = true,
       .multiprocessors = 132,
       .sharedBytes = 99 << 10,
       .computeCapability = 80},
  };
  return targets;
}

std::optional<Target> mlir::kgen::findTarget(llvm::StringRef name) {
  for (const Target &target : getTargets())
    if (target.name == name)
      return target;
  return std::nullopt;
}
