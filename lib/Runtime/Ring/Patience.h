#ifndef KGEN_RUNTIME_RING_PATIENCE_H
#define KGEN_RUNTIME_RING_PATIENCE_H

#include "KGen/Runtime/Device.h"
#include <thread>

namespace kgen::ring {

/// Paces a loop that polls: it spins while an answer may be microseconds away,
/// then yields its core, and at last sleeps.
class Patience {
public:
  /// Returns false, at once, if `timeout` has passed since the first call.
  bool wait(Device::Seconds timeout = Device::Seconds::max()) {
    using namespace std::chrono_literals;
    auto now = std::chrono::steady_clock::now();
    if (!start)
      start = now;
    Device::Seconds waited = now - *start;
    if (!(waited < timeout))
      return false;
    if (waited > 2ms)
      std::this_thread::sleep_for(50us);
    else if (waited > 50us)
      std::this_thread::yield();
    return true;
  }

private:
  std::optional<std::chrono::steady_clock::time_point> start;
};

} // namespace kgen::ring

#endif // KGEN_RUNTIME_RING_PATIENCE_H
