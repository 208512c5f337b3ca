// What "right" means for the elements of one output.

#ifndef KGEN_MEASURE_COMPARE_H
#define KGEN_MEASURE_COMPARE_H

#include "KGen/Measure/HostTensor.h"

namespace kgen {

struct Comparison {
  int64_t checked = 0;
  int64_t wrong = 0;
  /// Elements that miss the bound where plain evaluation misses it too.
  int64_t illConditioned = 0;
  /// The row-major position of the first wrong element.
  std::optional<int64_t> firstWrong;
  /// The largest error within the bound, as a share of the bound.
  double worst = 0;
  /// Whether one value stands everywhere, though the true values differ. That
  /// is wrong even inside the bound.
  bool isFalselyConstant = false;
};

/// Holds `got` to |got - want| <= tolerance * (|want| + rms), and integers to
/// equality. All tensors have one shape; `want` is float64 where `got` holds
/// floats. Without `plain`, no element counts as ill-conditioned.
Comparison compare(const TensorView &got, const TensorView &want,
                   double tolerance, const TensorView *plain = nullptr);

} // namespace kgen

#endif // KGEN_MEASURE_COMPARE_H
