#include "Lane.h"

using namespace llvm;

namespace kgen {

using Seconds = Device::Seconds;

Expected<Lane> Lane::open(Device &device) {
  std::unique_ptr<GpuDevice> sibling;
  if (auto *gpu = dynamic_cast<GpuDevice *>(&device))
    if (Error error = gpu->openSibling().moveInto(sibling))
      return error;
  return Lane(device, std::move(sibling));
}

Expected<Seconds> Lane::time(const Call &call) {
  auto queue = [&] { return call.queue(workspace, device.getStream()); };
  if (gpu)
    return gpu->time(queue);
  auto start = std::chrono::steady_clock::now();
  if (Error error = queue())
    return error;
  return Seconds(std::chrono::steady_clock::now() - start);
}

Expected<Seconds> Lane::run(const Call &call, const Marker *marker) {
  if (Error error = call.reserve(workspace, device))
    return error;
  if (marker)
    if (Error error = marker->holdBack(device.getStream()))
      return error;
  return time(call);
}

Expected<std::vector<Seconds>> Lane::repeat(const Call &call, int64_t count) {
  if (gpu)
    return gpu->timeEach(
        [&] { return call.queue(workspace, device.getStream()); }, count);
  std::vector<Seconds> times(count);
  for (Seconds &each : times)
    if (Error error = time(call).moveInto(each))
      return error;
  return times;
}

} // namespace kgen
