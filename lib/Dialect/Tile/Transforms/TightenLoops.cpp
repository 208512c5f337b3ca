#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "Recompute.h"
#include <numeric>

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_TIGHTENLOOPSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The greatest or least element of a cheap tile, among those where `guards`
/// hold. Every thread recomputes them all as scalars, so that a producer of
/// operands can do the same.
static Value findExtreme(ImplicitLocOpBuilder &builder, Value tile,
                         ArrayRef<Value> guards, bool isMaximum) {
  constexpr int64_t kLoadsInFlight = 8;
  auto type = cast<ShapedType>(tile.getType());
  int64_t step = std::gcd(type.getNumElements(), kLoadsInFlight);
  auto loop = scf::ForOp::create(
      builder, Integer(builder, int64_t{0}),
      Integer(builder, type.getNumElements()), Integer(builder, step),
      Value(Integer(builder, isMaximum ? INT64_MIN : INT64_MAX)));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  Integer extreme(builder, loop.getRegionIterArg(0));
  for (int64_t offset : llvm::seq(step)) {
    Recomputer element(builder, LayoutAttr::get(tile.getContext(), {}), {});
    Integer number = Integer(builder, loop.getInductionVar()) + offset;
    for (auto [dim, size] : llvm::zip(getDims(tile), type.getShape())) {
      element.shift(dim, number % size);
      number = number / size;
    }
    Integer next = isMaximum ? extreme.max(element.get(tile))
                             : extreme.min(element.get(tile));
    for (Value guard : guards)
      if (llvm::all_of(getDims(guard),
                       [&](StringAttr dim) { return hasDim(tile, dim); }))
        next = Integer(builder, element.get(guard)).select(next, extreme);
    extreme = next;
  }
  scf::YieldOp::create(builder, Value(extreme));
  return loop.getResult(0);
}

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
