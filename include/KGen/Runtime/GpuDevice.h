// An NVIDIA GPU, through the CUDA driver, which is loaded on first use. It
// works in the device's primary context, and so shares memory and streams with
// PyTorch and cuBLAS.

#ifndef KGEN_RUNTIME_GPUDEVICE_H
#define KGEN_RUNTIME_GPUDEVICE_H

#include "KGen/Runtime/Device.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace kgen {

/// Work that was recorded once, and replays with no cost on the host for each
/// kernel. Its device must outlive it.
class Graph {
public:
  virtual ~Graph() = default;

  /// Queues the work on the device's stream.
  virtual llvm::Error launch() const = 0;
};

class GpuDevice : public Device {
public:
  /// Fails with `ErrorKind::Missing` where there is no driver or no such GPU.
  static llvm::Expected<std::unique_ptr<GpuDevice>> open(int ordinal = 0);

  /// Loads the kernels that `plan` launches from a cubin or from PTX text.
  virtual llvm::Expected<std::unique_ptr<Code>> load(llvm::StringRef image,
                                                     const Plan &plan) = 0;

  /// Makes the device's context this thread's, for a library such as cuBLAS.
  /// KGen's own calls do not need it.
  virtual llvm::Error makeCurrent() = 0;

  /// Queues work on `getStream()`.
  using Work = llvm::function_ref<llvm::Error()>;

  /// Records what `work` queues, without running it.
  virtual llvm::Expected<std::unique_ptr<Graph>> capture(Work work) = 0;

  /// Runs `work` between two events, and waits for it as `synchronize` does.
  virtual llvm::Expected<Seconds> time(Work work,
                                       Seconds timeout = defaultTimeout) = 0;

protected:
  using Device::Device;
};

} // namespace kgen

#endif // KGEN_RUNTIME_GPUDEVICE_H
