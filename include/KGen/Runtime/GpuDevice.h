// An NVIDIA GPU, through the CUDA driver, which is loaded on first use. It
// works in the device's primary context, and so shares memory and streams with
// PyTorch and cuBLAS.

#ifndef KGEN_RUNTIME_GPUDEVICE_H
#define KGEN_RUNTIME_GPUDEVICE_H

#include "KGen/Runtime/Device.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include <functional>

namespace kgen {

/// A part of a graph.
struct GraphStep {
  /// Queues work on the device's stream.
  std::function<llvm::Error()> work;
  /// The positions of the earlier steps that it follows.
  std::vector<unsigned> after;
};

/// Work that was recorded once, and replays with no cost on the host for each
/// kernel. Its device must outlive it.
class Graph {
public:
  virtual ~Graph() = default;

  /// Queues the work on the device's stream.
  virtual llvm::Error launch() const = 0;
  virtual llvm::Error launch(Stream stream) const = 0;

  /// Records other steps for later launches. That is quick if only their
  /// parameters differ.
  virtual llvm::Error update(llvm::ArrayRef<GraphStep> steps) = 0;
};

/// A place in a stream. Its device must outlive it.
class Marker {
public:
  virtual ~Marker() = default;

  /// Makes later work on `stream` wait until that place is reached.
  virtual llvm::Error holdBack(Stream stream) const = 0;
};

class GpuDevice : public Device {
public:
  /// Fails with `ErrorKind::Missing` where there is no driver or no such GPU.
  static llvm::Expected<std::unique_ptr<GpuDevice>> open(int ordinal = 0);

  /// The same GPU with another stream. The two share memory and code.
  virtual llvm::Expected<std::unique_ptr<GpuDevice>> openSibling() const = 0;

  /// Marks the end of what is queued on any stream of this GPU.
  virtual llvm::Expected<std::unique_ptr<Marker>> mark(Stream stream) const = 0;

  /// Loads the kernels that `plan` launches from a cubin or from PTX text.
  virtual llvm::Expected<std::unique_ptr<Code>> load(llvm::StringRef image,
                                                     const Plan &plan) = 0;

  /// Makes the device's context this thread's, for a library such as cuBLAS.
  /// KGen's own calls do not need it.
  virtual llvm::Error makeCurrent() = 0;

  /// Queues work on `getStream()`.
  using Work = llvm::function_ref<llvm::Error()>;

  /// Records what `work` queues, without running it.
  llvm::Expected<std::unique_ptr<Graph>> capture(Work work) {
    return capture(GraphStep{work, {}});
  }
  virtual llvm::Expected<std::unique_ptr<Graph>>
  capture(llvm::ArrayRef<GraphStep> steps) = 0;

  /// Runs `work` between two events, and waits for it as `synchronize` does.
  virtual llvm::Expected<Seconds> time(Work work,
                                       Seconds timeout = defaultTimeout) = 0;

  /// Times each of `count` runs of `work`. They and their events replay from a
  /// graph, so the host's time to launch does not count.
  virtual llvm::Expected<std::vector<Seconds>> timeEach(Work work,
                                                        int64_t count) = 0;

protected:
  using Device::Device;
};

} // namespace kgen

#endif // KGEN_RUNTIME_GPUDEVICE_H
