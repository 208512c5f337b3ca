#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "Recompute.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_TIGHTENLOOPSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static void tighten(scf::ForOp loop, LinearCondition condition,
                    ArrayRef<Value> guards) {
  int64_t slope = condition.scalars.lookup(loop.getInductionVar());
  condition.scalars.erase(loop.getInductionVar());
  condition.tiles.remove_if([](auto term) { return term.second == 0; });
  for (Value each : llvm::make_first_range(condition.scalars))
    if (!loop.isDefinedOutsideOfLoop(each))
      return;
  for (Value each : llvm::make_first_range(condition.tiles))
    if (!loop.isDefinedOutsideOfLoop(each) || !getCheapSlice(each))
      return;

  // A tile is live if `slope * index + slack >= 0`.
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  for (auto [tile, coefficient] : condition.tiles)
    condition.scalars[findExtreme(builder, tile, guards, coefficient > 0)] =
        coefficient;
  Integer slack = condition.build(builder, condition.highest);
  Integer begin(builder, loop.getLowerBound()),
      end(builder, loop.getUpperBound());
  if (slope == 0) {
    loop.setUpperBound((slack < 0).select(begin, end));
  } else if (slope < 0) {
    loop.setUpperBound(((slack - slope).max(0) / -slope).min(end));
  } else {
    Integer stride = Integer(builder, loop.getStep()) * slope;
    Integer shortfall = (slack.like(0) - slack - begin * slope).max(0);
    loop.setLowerBound(begin +
                       (shortfall + stride - 1) / stride * loop.getStep());
  }
}

/// Empties the loop where a condition that is the same throughout is false.
static void skipUnless(scf::ForOp loop, Value condition) {
  if (isa<ShapedType>(condition.getType()) ||
      !loop.isDefinedOutsideOfLoop(condition) || !getCheapSlice(condition))
    return;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  loop.setUpperBound(
      Integer(builder, condition)
          .select({builder, loop.getUpperBound()}, loop.getLowerBound()));
}

/// Range analysis ignores a loop's step, so end the loop just past its last
/// tile.
static void trim(scf::ForOp loop) {
  std::optional<int64_t> end = getConstantIntValue(loop.getUpperBound());
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  if (end > 0 && step > 1 && isZeroInteger(loop.getLowerBound())) {
    ImplicitLocOpBuilder builder(loop.getLoc(), loop);
    loop.setUpperBound(Integer(builder, loop.getUpperBound())
                           .like((*end - 1) / *step * *step + 1));
  }
}

namespace {
struct TightenLoops : tile::impl::TightenLoopsPassBase<TightenLoops> {
  void runOnOperation() override {
    getOperation().walk(trim);
    getOperation().walk([](scf::ForOp loop) {
      auto hints = llvm::to_vector(loop.getOps<SkipUnlessOp>());
      SmallVector<Value> guards;
      for (SkipUnlessOp hint : hints)
        if (Value condition = hint.getCondition();
            loop.isDefinedOutsideOfLoop(condition) && getCheapSlice(condition))
          guards.push_back(condition);
      for (SkipUnlessOp hint : hints) {
        if (auto condition = LinearCondition::match(hint.getCondition()))
          tighten(loop, *condition, guards);
        else
          skipUnless(loop, hint.getCondition());
        hint.erase();
      }
    });
  }
};
} // namespace
