#ifndef KGEN_DIALECT_TILE_TRANSFORMS_LOOPCARRIED_H
#define KGEN_DIALECT_TILE_TRANSFORMS_LOOPCARRIED_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::tile {

/// If `after` is the next value of the loop-carried `before`, and nothing else
/// in the loop uses either, gives the loop's result for them.
inline OpResult getAccumulated(Value before, Value after) {
  auto carried = dyn_cast<BlockArgument>(before);
  auto loop = dyn_cast<scf::ForOp>(before.getParentBlock()->getParentOp());
  if (!carried || !loop || !before.hasOneUse() || !after.hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried) != &*after.use_begin())
    return {};
  return loop.getTiedLoopResult(carried);
}

/// The results of the nest of loops that accumulate `before` into `after`,
/// innermost first.
inline SmallVector<OpResult> getAccumulatingNest(Value before, Value after) {
  SmallVector<OpResult> results;
  while (OpResult result = getAccumulated(before, after)) {
    results.push_back(result);
    before = cast<scf::ForOp>(result.getOwner()).getTiedLoopInit(result)->get();
    after = result;
  }
  return results;
}

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_LOOPCARRIED_H
