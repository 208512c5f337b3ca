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

/// Queues a run. Each argument is in the low bytes of its integer.
using ForeignKernel =
    std::function<llvm::Error(const LaunchShape &, llvm::ArrayRef<uint64_t>)>;

/// Loads the kernel `symbol` of a cubin, for the device's stream. The device
/// must outlive the result.
llvm::Expected<ForeignKernel> loadForeignKernel(GpuDevice &device,
                                                const std::string &cubin,
                                                const std::string &symbol);

} // namespace kgen

#endif // KGEN_RUNTIME_FOREIGNKERNEL_H
