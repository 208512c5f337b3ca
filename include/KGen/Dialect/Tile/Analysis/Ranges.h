#ifndef KGEN_DIALECT_TILE_ANALYSIS_RANGES_H
#define KGEN_DIALECT_TILE_ANALYSIS_RANGES_H

#include "mlir/Analysis/DataFlowFramework.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace mlir::kgen::tile {

/// What upstream's range analysis proves of the integers under an op.
class RangeAnalysis {
public:
  explicit RangeAnalysis(Operation *root);

  /// The least and the greatest that an element of `value` may be, signed.
  std::pair<int64_t, int64_t> getBounds(Value value) const;

  /// Whether every element of `value`, as a signed number, is between the two.
  bool isWithin(Value value, int64_t lowest, int64_t highest) const;

private:
  const ConstantIntRanges *find(Value value) const;

  DataFlowSolver solver;
  bool isSolved;
};

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_ANALYSIS_RANGES_H
