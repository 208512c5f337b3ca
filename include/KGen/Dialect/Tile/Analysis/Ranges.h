#ifndef KGEN_DIALECT_TILE_ANALYSIS_RANGES_H
#define KGEN_DIALECT_TILE_ANALYSIS_RANGES_H

#include "mlir/Analysis/DataFlowFramework.h"

namespace mlir::kgen::tile {

/// What upstream's range analysis proves of the integers under an op.
class RangeAnalysis {
public:
  explicit RangeAnalysis(Operation *root);

  /// Whether every element of `value`, as a signed number, is between the two.
  bool isWithin(Value value, int64_t lowest, int64_t highest) const;

private:
  DataFlowSolver solver;
  bool isSolved;
};

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_ANALYSIS_RANGES_H
