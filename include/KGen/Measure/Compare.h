// What "right" means for the elements of one output.

#ifndef KGEN_MEASURE_COMPARE_H
#define KGEN_MEASURE_COMPARE_H

#include "KGen/Measure/HostTensor.h"

namespace kgen {

struct Comparison {
  int64_t checked = 0;
  int64_t wrong = 0;
  /// Elements that miss the bound, but that the `Witnesses` excuse.
  int64_t illConditioned = 0;
  /// The row-major position of the first wrong element.
  std::optional<int64_t> firstWrong;
  /// The largest error within the bound, as a share of the bound.
  double worst = 0;
  /// Whether one value stands everywhere, though the true values differ. That
  /// is wrong even inside the bound.
  bool isFalselyConstant = false;
};

/// Other evaluations of an output, in its own type, which show where it is
/// ill-conditioned. Each may be absent.
struct Witnesses {
  /// Plain float32 evaluation excuses an element where it misses the bound.
  const TensorView *plain = nullptr;
  /// With every permitted error one way, and the other. Where they are further
  /// apart than the bound allows, they excuse what lies between them.
  const TensorView *up = nullptr, *down = nullptr;
  /// With a contraction's freedoms taken, and of the reference's type. It
  /// excuses an element that agrees with it.
  const TensorView *permitted = nullptr;
};

/// Holds `got` to |got - want| <= tolerance * (|want| + rms), and integers to
/// equality. All tensors have one shape; `want` is float64 where `got` holds
/// floats.
Comparison compare(const TensorView &got, const TensorView &want,
                   double tolerance, const Witnesses &witnesses = {});

} // namespace kgen

#endif // KGEN_MEASURE_COMPARE_H
