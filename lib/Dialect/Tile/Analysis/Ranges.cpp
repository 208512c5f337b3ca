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

const ConstantIntRanges *RangeAnalysis::find(Value value) const {
  const auto *state =
      solver.lookupState<dataflow::IntegerValueRangeLattice>(value);
  if (!isSolved || !state || state->getValue().isUninitialized())
    return nullptr;
  return &state->getValue().getValue();
}

std::pair<int64_t, int64_t> RangeAnalysis::getBounds(Value value) const {
  const ConstantIntRanges *range = find(value);
  if (!range)
    return {INT64_MIN, INT64_MAX};
  return {range->smin().getSExtValue(), range->smax().getSExtValue()};
}

bool RangeAnalysis::isWithin(Value value, int64_t lowest,
                             int64_t highest) const {
  const ConstantIntRanges *range = find(value);
  return range && range->smin().sge(lowest) && range->smax().sle(highest);
}
