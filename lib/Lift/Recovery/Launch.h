// The launch that a kernel was written for, read from how it uses its threads'
// coordinates.

#ifndef KGEN_LIFT_RECOVERY_LAUNCH_H
#define KGEN_LIFT_RECOVERY_LAUNCH_H

#include "../Symbolic/Trace.h"
#include "Axes.h"

namespace kgen::lift {

struct Launch {
  Geometry geometry;
  std::array<bool, 3> isBlockFree{};
  /// Each coordinate, in terms of indices that have extents.
  Substitution coordinates;
  /// The number of threads.
  Term threads = 1;
  /// Why the geometry is not known, if it is not.
  std::string fault;
};

/// Where the kernel leaves the block free, it gets `preferred`, or if that is
/// empty the one that textbooks use.
Launch inferLaunch(const Trace &trace, llvm::ArrayRef<int64_t> preferred,
                   Axes &axes);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_LAUNCH_H
