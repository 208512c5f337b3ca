// A GPU made of software. It runs the kernels and the plan that a real one
// would get, and reports what hardware would let pass or hang on.

#ifndef KGEN_EMULATOR_EMULATOR_H
#define KGEN_EMULATOR_EMULATOR_H

#include "KGen/Runtime/CpuDevice.h"

namespace kgen {

struct EmulatorOptions {
  /// Few, so that a small problem gives each block several tiles.
  int64_t multiprocessors = 4;
  /// Decides the order of blocks, threads and asynchronous copies.
  uint64_t seed = 0;
  /// How long one launch may run.
  Device::Seconds timeout = Device::defaultTimeout;
};

/// Its facts are an H100's, but for the count of multiprocessors. A launch runs
/// on the calling thread, and fails if the kernel faults.
class Emulator : public CpuDevice {
public:
  explicit Emulator(EmulatorOptions options = {});

  /// Loads an LLVM module for NVPTX, into which libdevice is not yet linked.
  /// Fails if it holds an instruction that the emulator does not know.
  llvm::Expected<std::unique_ptr<Code>> load(llvm::StringRef bitcode) const;

private:
  EmulatorOptions options;
};

} // namespace kgen

#endif // KGEN_EMULATOR_EMULATOR_H
