#include "KGen/Dialect/Tile/Analysis/Ranges.h"

#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"

using namespace mlir;
using namespace mlir::kgen::tile;

RangeAnalysis::RangeAnalysis(Operation *root) {
  dataflow::loadBaselineAnalyses(solver);
  solver.load<dataflow::IntegerRangeAnalysis>();
  isSolved = succeeded(solver.initializeAndRun(root));
}

bool RangeAnalysis::isWithin(Value value, int64_t lowest,
                             int64_t highest) const {
  const auto *state =
      solver.lookupState<dataflow::IntegerValueRangeLattice>(value);
  if (!isSolved || !state || state->getValue().isUninitialized())
    return false;
  const ConstantIntRanges &range = state->getValue().getValue();
  return range.smin().sge(lowest) && range.smax().sle(highest);
}
