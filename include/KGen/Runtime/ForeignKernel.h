// A kernel that KGen did not generate, whose grid has three dimensions.

#ifndef KGEN_RUNTIME_FOREIGNKERNEL_H
#define KGEN_RUNTIME_FOREIGNKERNEL_H

#include "KGen/Runtime/GpuDevice.h"

#include <array>

namespace kgen {

struct LaunchShape {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
};

struct ForeignKernel {
  /// Queues a run. Each argument is in the low bytes of its integer.
  std::function<llvm::Error(const LaunchShape &, llvm::ArrayRef<uint64_t>)>
      launch;
  /// The global variables that were asked for.
  std::vector<Extent> globals;
};

/// Loads the kernel `symbol` of a cubin, for the device's stream. The device
/// must outlive the result.
llvm::Expected<ForeignKernel>
loadForeignKernel(GpuDevice &device, const std::string &cubin,
                  const std::string &symbol,
                  llvm::ArrayRef<std::string> globals);

} // namespace kgen

#endif // KGEN_RUNTIME_FOREIGNKERNEL_H
