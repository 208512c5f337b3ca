// A GPU made of software. It runs the kernels and the plan that a real one
// would get, and reports what hardware would let pass or hang on.

#ifndef KGEN_EMULATOR_EMULATOR_H
#define KGEN_EMULATOR_EMULATOR_H

#include "KGen/Runtime/CpuDevice.h"

namespace kgen {

namespace emulator {
struct Background;
} // namespace emulator

struct EmulatorOptions {
  /// Few, so that a small problem gives each block several tiles.
  int64_t multiprocessors = 4;
  /// Decides the order of blocks, threads and asynchronous copies.
  uint64_t seed = 0;
  /// How long one launch may run.
  Device::Seconds timeout = Device::defaultTimeout;
};

/// Its facts are an H100's, but for the count of multiprocessors. A launch runs
/// on the calling thread, and fails if the kernel faults. A cooperative one has
/// a thread of its own, and must be synchronized before its code is destroyed.
class Emulator : public CpuDevice {
public:
  explicit Emulator(EmulatorOptions options = {});
  ~Emulator() override;

  llvm::Expected<bool> isIdle() override;
  /// A time-out ends the kernel.
  llvm::Error synchronize(Seconds timeout = defaultTimeout) override;

  /// Loads an LLVM module for NVPTX, into which libdevice is not yet linked.
  /// Fails if it holds an instruction that the emulator does not know.
  llvm::Expected<std::unique_ptr<Code>> load(llvm::StringRef bitcode) const;

private:
  EmulatorOptions options;
  std::unique_ptr<emulator::Background> background;
};

} // namespace kgen

#endif // KGEN_EMULATOR_EMULATOR_H
