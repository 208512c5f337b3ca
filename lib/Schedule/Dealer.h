// Builds a schedule by dealing threads and registers out to dimensions.

#ifndef KGEN_SCHEDULE_DEALER_H
#define KGEN_SCHEDULE_DEALER_H

#include "KGen/Schedule/Schedule.h"
#include "KernelFacts.h"

namespace mlir::kgen {

/// The widest access that a thread can make.
constexpr int64_t kVectorBytes = 16;
constexpr int64_t kWarp = 32, kMaxThreads = 1024;

class Dealer {
public:
  explicit Dealer(const KernelFacts &facts) : facts(&facts) {}

  /// Gives each thread runs of `width` elements. It comes before a dimension's
  /// other steps, and neighbouring threads differ along the first dimension
  /// that gets a vector or threads.
  void setVector(StringAttr dim, int64_t width);

  /// Starts each row's tiles at a multiple of its vector.
  void align(StringAttr dim);

  /// Gives a dimension up to `most` more threads. It gives fewer, down to
  /// `least`, where many would be idle.
  void addThreads(StringAttr dim, int64_t most, int64_t least = 1);

  /// Brings the threads up to `total`, from the first of `dims` on.
  void fillThreads(ArrayRef<StringAttr> dims, int64_t total);

  /// Lets each thread take up to `most` times as much, from the first of `dims`
  /// on.
  void addRepeats(ArrayRef<StringAttr> dims, int64_t most);

  /// How many tiles cover the dimensions, up to a number beyond any limit.
  int64_t countTiles(ArrayRef<StringAttr> dims) const;
  int64_t countThreads() const;
  /// How many elements a thread holds of a tile with these dimensions.
  int64_t countElements(ArrayRef<StringAttr> dims) const;

  Schedule schedule;

private:
  void growTile(StringAttr dim, int64_t factor);

  const KernelFacts *facts;
};

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_DEALER_H
