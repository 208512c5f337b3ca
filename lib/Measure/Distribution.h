// The values that suit an argument, judging by what is done with it.

#ifndef KGEN_MEASURE_DISTRIBUTION_H
#define KGEN_MEASURE_DISTRIBUTION_H

#include "mlir/IR/Value.h"

#include <variant>

namespace kgen {

struct Normal {
  double mean, deviation;
};

struct Uniform {
  double low, high;
};

/// Both ends are included.
struct Integers {
  int64_t low, high;
  /// No value comes twice before all have come.
  bool areDistinct = false;
};

using Distribution = std::variant<Normal, Uniform, Integers>;

/// `argument` is an input or a scalar of a fixed definition.
Distribution chooseDistribution(mlir::Value argument);

} // namespace kgen

#endif // KGEN_MEASURE_DISTRIBUTION_H
