// How integer tiles vary along a dimension, which decides whether an access can
// be a vector or a TMA copy.

#ifndef KGEN_DIALECT_TILE_ANALYSIS_PROGRESSION_H
#define KGEN_DIALECT_TILE_ANALYSIS_PROGRESSION_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"
#include <optional>

namespace mlir::kgen::tile {

/// Within a run, the values go `first, first + step, first + 2 * step, ...`.
struct Progression {
  int64_t step;
  /// Divides `first` in every run. It is 0 if `first` is.
  int64_t alignment;
};

class ProgressionAnalysis {
public:
  /// Cuts a tile into runs of `width` along `dim`, which `width` must divide.
  /// Gives nothing unless `value` has the same constant step in all the runs.
  /// A value that lacks the dimension has step 0.
  std::optional<Progression> get(Value value, StringAttr dim, int64_t width);

private:
  std::optional<Progression> compute(Value value, StringAttr dim,
                                     int64_t width);

  DenseMap<std::tuple<Value, Attribute, int64_t>, std::optional<Progression>>
      known;
};

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_ANALYSIS_PROGRESSION_H
