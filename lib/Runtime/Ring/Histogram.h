#ifndef KGEN_RUNTIME_RING_HISTOGRAM_H
#define KGEN_RUNTIME_RING_HISTOGRAM_H

#include "KGen/Runtime/Device.h"
#include <array>
#include <atomic>
#include <bit>
#include <cmath>

namespace kgen::ring {

/// Counts durations, from any thread, in 32 buckets for each power of two.
class Histogram {
public:
  void add(std::chrono::nanoseconds duration) {
    auto value = uint64_t(duration.count());
    int shift = std::max(int(std::bit_width(value)) - stepBits - 1, 0);
    counts[(shift << stepBits) + (value >> shift)].fetch_add(
        1, std::memory_order_relaxed);
  }

  /// The duration that `share` of all do not exceed; 0 if there are none.
  Device::Seconds getPercentile(double share) const {
    double rank = 0;
    for (const auto &count : counts)
      rank += share * double(count);
    for (int bucket = 0; bucket < std::ssize(counts); ++bucket)
      if (counts[bucket] > 0 && (rank -= double(counts[bucket])) <= 0)
        return getMiddle(bucket);
    return {};
  }

private:
  static constexpr int stepBits = 5;

  static Device::Seconds getMiddle(int bucket) {
    int shift = std::max((bucket >> stepBits) - 1, 0);
    return Device::Seconds(
        1e-9 * std::ldexp(bucket - (shift << stepBits) + 0.5, shift));
  }

  std::array<std::atomic<int64_t>, 64 << stepBits> counts{};
};

} // namespace kgen::ring

#endif // KGEN_RUNTIME_RING_HISTOGRAM_H
