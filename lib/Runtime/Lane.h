// A stream with its workspace, on which one thread runs and times calls.

#ifndef KGEN_RUNTIME_LANE_H
#define KGEN_RUNTIME_LANE_H

#include "KGen/Runtime/Call.h"
#include "KGen/Runtime/GpuDevice.h"

namespace kgen {

class Lane {
public:
  static llvm::Expected<Lane> open(Device &device);

  /// Runs a call once `marker`, which may be null, is reached, and waits.
  llvm::Expected<Device::Seconds> run(const Call &call, const Marker *marker);

  /// Runs a call that has just run `count` more times.
  llvm::Expected<std::vector<Device::Seconds>> repeat(const Call &call,
                                                      int64_t count);

private:
  Lane(Device &device, std::unique_ptr<GpuDevice> gpu)
      : gpu(std::move(gpu)), device(this->gpu ? *this->gpu : device) {}

  llvm::Expected<Device::Seconds> time(const Call &call);

  /// Null on other devices.
  std::unique_ptr<GpuDevice> gpu;
  Device &device;
  Buffer workspace;
};

} // namespace kgen

#endif // KGEN_RUNTIME_LANE_H
