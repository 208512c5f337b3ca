// In a loop of two chained products, the second moves to the next iteration and
// is issued right behind the first. It then runs under the work between them:
//
//   issue S[j], issue O += P[j-1] V[j-1], wait S[j], P[j] = f(S[j]), wait O

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "LoopCarried.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_OVERLAPPRODUCTSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// A loop's body, cut in two. The late part ends in the chained product.
struct Stages {
  static std::optional<Stages> match(scf::ForOp loop);

  scf::ForOp loop;
  /// The early part's last product, and the chained one.
  MmaOp first, second;
  SmallVector<Operation *> early, late;
  /// What the late part takes from the early part of its iteration.
  SetVector<Value> passed;
  /// Which of the loop's values the late part updates.
  unsigned accumulator = 0;
};

class Overlapper {
public:
  explicit Overlapper(Stages stages)
      : stages(std::move(stages)), loop(this->stages.loop),
        builder(loop.getLoc(), loop) {}

  void run();

private:
  SmallVector<Value> emitIteration(Value index, ValueRange carried);
  void emitOps(ArrayRef<Operation *> ops, IRMapping &values);

  Stages stages;
  scf::ForOp loop;
  ImplicitLocOpBuilder builder;
};

} // namespace

std::optional<Stages> Stages::match(scf::ForOp loop) {
  auto products = llvm::to_vector(loop.getOps<MmaOp>());
  if (products.size() < 2 ||
      isa<SharedType>(products.back().getLhs().getType()) ||
      !loop.getOps<scf::ForOp>().empty())
    return std::nullopt;
  Stages stages{loop, products[products.size() - 2], products.back()};
  MmaOp second = stages.second;
  auto clear = second.getRhs().getDefiningOp<ClearLinesOp>();
  auto acquire = (clear ? Value(clear.getMatrix()) : second.getRhs())
                     .getDefiningOp<AcquireOp>();
  auto wait = dyn_cast<MmaWaitOp>(second->getNextNode());
  if (!wait || !acquire || acquire->getBlock() != loop.getBody() ||
      !acquire->hasOneUse() || acquire.getRing().getType().getStages() < 2 ||
      !isa<ReleaseOp>(wait->getNextNode()) ||
      !isa<MmaWaitOp>(stages.first->getNextNode()))
    return std::nullopt;

  // The operand is passed before it is rounded, so that the first product can
  // reuse its registers.
  SetVector<Operation *> late;
  late.insert_range(ArrayRef<Operation *>{second, wait, wait->getNextNode()});
  auto addIfPrivate = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && op->getBlock() == loop.getBody() && op->hasOneUse())
      late.insert(op);
  };
  if (second.getLhs().getDefiningOp<ConvertOp>())
    addIfPrivate(second.getLhs());
  Value before = second.getAccumulator();
  if (auto rescale = before.getDefiningOp<arith::MulFOp>();
      rescale && rescale->hasOneUse()) {
    late.insert(rescale);
    if (rescale.getRhs().getDefiningOp<BroadcastOp>())
      addIfPrivate(rescale.getRhs());
    before = rescale.getLhs();
  }
  OpResult result = getAccumulated(before, wait.getResult(0));
  if (!result || result.getOwner() != loop)
    return std::nullopt;
  stages.accumulator = result.getResultNumber();

  for (Operation &op : loop.getBody()->without_terminator())
    if (&op != acquire && &op != clear)
      (late.contains(&op) ? stages.late : stages.early).push_back(&op);
  stages.early.push_back(acquire);
  if (clear)
    stages.early.push_back(clear);
  for (Operation *op : stages.late)
    for (Value operand : op->getOperands())
      if (operand != before && !loop.isDefinedOutsideOfLoop(operand) &&
          !late.contains(operand.getDefiningOp()))
        stages.passed.insert(operand);
  return stages;
}

void Overlapper::emitOps(ArrayRef<Operation *> ops, IRMapping &values) {
  for (Operation *op : ops)
    builder.clone(*op, values);
}

/// `carried` has the loop's own values and then, except in the first iteration,
/// those that the last one passed. Without an index, only the late part runs.
SmallVector<Value> Overlapper::emitIteration(Value index, ValueRange carried) {
  ValueRange own = carried.take_front(loop.getNumResults());
  bool hasLate = carried.size() > own.size();
  IRMapping early, late;
  early.map(loop.getRegionIterArgs(), own);
  late.map(loop.getRegionIterArgs(), own);
  late.map(stages.passed, carried.drop_front(own.size()));
  SmallVector<Value> results(own);
  Value finished = loop.getYieldedValues()[stages.accumulator];
  if (!index) {
    emitOps(stages.late, late);
    results[stages.accumulator] = late.lookup(finished);
    return results;
  }

  early.map(loop.getInductionVar(), index);
  ArrayRef<Operation *> ops = stages.early;
  ArrayRef<Operation *> toFirst =
      ops.take_until([&](Operation *op) { return op == stages.first; });
  // The late part is: plain work, the product, its wait, and the release.
  ArrayRef<Operation *> lateOps =
      hasLate ? ArrayRef(stages.late) : ArrayRef<Operation *>();
  emitOps(lateOps.drop_back(hasLate ? 3 : 0), late);
  emitOps(toFirst, early);

  builder.clone(*stages.first, early);
  if (hasLate)
    builder.clone(*stages.second, late);

  cast<MmaWaitOp>(builder.clone(*stages.first->getNextNode(), early))
      .setPending(hasLate);
  // This ends by waiting for the chained product's next operand. That is a
  // loop, past which ptxas does not hoist the wait below.
  emitOps(ops.drop_front(toFirst.size() + 2), early);
  if (hasLate) {
    builder.clone(*lateOps.end()[-2], late);
    cast<ReleaseOp>(builder.clone(*lateOps.back(), late)).setKeep(1);
  }

  for (auto [result, yielded] : llvm::zip(results, loop.getYieldedValues()))
    result = yielded != finished ? early.lookupOrDefault(yielded)
             : hasLate           ? late.lookup(finished)
                                 : result;
  for (Value value : stages.passed)
    results.push_back(early.lookup(value));
  return results;
}

void Overlapper::run() {
  Integer begin(builder, loop.getLowerBound());
  auto branch = scf::IfOp::create(builder, loop.getResultTypes(),
                                  begin < loop.getUpperBound(),
                                  /*withElseRegion=*/true);
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, loop.getInitArgs());

  builder.setInsertionPointToEnd(branch.thenBlock());

  SmallVector<Value> primed = emitIteration(begin, loop.getInitArgs());
  auto steady = scf::ForOp::create(
      builder, begin + loop.getStep(), loop.getUpperBound(), loop.getStep(),
      primed, [](OpBuilder &, Location, Value, ValueRange) {});
  builder.setInsertionPointToEnd(steady.getBody());
  scf::YieldOp::create(builder, emitIteration(steady.getInductionVar(),
                                              steady.getRegionIterArgs()));
  builder.setInsertionPointAfter(steady);
  SmallVector<Value> results = emitIteration({}, steady.getResults());

  scf::YieldOp::create(builder, results);

  loop.replaceAllUsesWith(branch.getResults());
  loop.erase();
}

namespace {
struct OverlapProducts : tile::impl::OverlapProductsPassBase<OverlapProducts> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (std::optional<Stages> stages = Stages::match(loop))
        Overlapper(std::move(*stages)).run();
    });
  }
};
} // namespace
