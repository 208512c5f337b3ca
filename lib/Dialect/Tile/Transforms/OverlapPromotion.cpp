// A step of a promoted sum is a chain: multiply, wait, then add. Two consumers
// on their own leave gaps between such chains, so each takes two steps at once
// if it has the registers:
//
//   issue A, issue B, load scales, wait A, add A, wait B, add B

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "Recompute.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_OVERLAPPROMOTIONPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// A loop's body, in three parts.
struct Step {
  static std::optional<Step> match(scf::ForOp loop);

  bool fitsTwice();
  SmallVector<Value> emit(ImplicitLocOpBuilder &builder, ValueRange indices,
                          ValueRange carried);

  scf::ForOp loop;
  AcquireOp acquire;
  MmaOp mma;
  /// The loads, with the ops that give their subscripts.
  SmallVector<Operation *> loads = {};
  /// The wait, and all that remains.
  SmallVector<Operation *> rest = {};
};

} // namespace

std::optional<Step> Step::match(scf::ForOp loop) {
  if (!llvm::hasSingleElement(loop.getOps<MmaOp>()))
    return std::nullopt;
  MmaOp mma = *loop.getOps<MmaOp>().begin();
  auto acquire = mma.getLhs().getDefiningOp<AcquireOp>();
  if (!acquire || acquire != mma.getRhs().getDefiningOp() ||
      acquire->getParentOp() != loop ||
      cast<SharedType>(mma.getLhs().getType()).getElementBytes() != 1 ||
      !loop.isDefinedOutsideOfLoop(mma.getAccumulator()))
    return std::nullopt;

  SetVector<Operation *> early;
  for (LoadOp load : loop.getOps<LoadOp>())
    if (std::optional<SetVector<Operation *>> slice = getCheapSlice(load))
      early.insert_range(*slice);
  Step step{loop, acquire, mma};
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (&op == acquire || &op == mma)
      continue;
    auto sum = dyn_cast<ReduceOp>(op);
    if (sum ? sum.getInputs().getTypes() != sum.getResultTypes()
            : !isa<MmaWaitOp, ReleaseOp>(op) && !isMemoryEffectFree(&op))
      return std::nullopt;
    (early.contains(&op) ? step.loads : step.rest).push_back(&op);
  }
  return step;
}

/// The registers of a load, where elements that are all the same share one.
static int64_t countDistinct(LoadOp load) {
  ProgressionAnalysis analysis;
  int64_t count = 1;
  for (SpreadAttr spread : getLayout(load.getType()).getSpreads()) {
    auto run =
        analysis.get(load, spread.getDim(), countPositions(spread.getDigits()));
    count *= run && run->step == 0 ? 1 : countRegisters(spread.getDigits());
  }
  return count;
}

bool Step::fitsTwice() {
  constexpr int64_t kSpareRegisters = 32, kLeastStages = 4;
  int64_t own = getLayout(mma.getType()).countRegisters();
  for (Operation *op : loads)
    if (auto load = dyn_cast<LoadOp>(op))
      own += countDistinct(load);
  int64_t registers = kSpareRegisters + 2 * own;
  for (Type type : loop->getResultTypes())
    registers += getLayout(type).countRegisters() *
                 llvm::divideCeilSigned(
                     getElementTypeOrSelf(type).getIntOrFloatBitWidth(), 32);
  return acquire.getRing().getType().getStages() >= kLeastStages &&
         registers <= loop->getParentOfType<RolesOp>()
                          .getConsumerRegistersAttr()
                          .getInt();
}

/// Emits the steps at `indices`, and gives the loop's next values.
SmallVector<Value> Step::emit(ImplicitLocOpBuilder &builder, ValueRange indices,
                              ValueRange carried) {

  SmallVector<IRMapping> steps(indices.size());
  for (auto [values, index] : llvm::zip(steps, indices)) {
    values.map(loop.getInductionVar(), index);
    builder.clone(*acquire, values);
    builder.clone(*mma, values);
  }
  for (IRMapping &values : steps)
    for (Operation *op : loads)
      builder.clone(*op, values);

  SmallVector<Value> results = carried;
  int64_t pending = std::ssize(steps);
  for (IRMapping &values : steps) {
    values.map(loop.getRegionIterArgs(), results);
    for (Operation *op : rest)
      if (auto wait = dyn_cast<MmaWaitOp>(builder.clone(*op, values)))
        wait.setPending(--pending);
    results = llvm::map_to_vector(loop.getYieldedValues(), [&](Value each) {
      return values.lookupOrDefault(each);
    });
  }
  return results;
}

static void overlap(Step &step) {
  scf::ForOp loop = step.loop;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  std::optional<APInt> trips = loop.getStaticTripCount();
  bool isPaired = trips && trips->sgt(1) && step.fitsTwice();
  bool hasOddOne = isPaired && (*trips)[0];
  Integer stride(builder, loop.getStep());
  Value end =
      hasOddOne
          ? Value(stride * (trips->getSExtValue() - 1) + loop.getLowerBound())
          : Value(loop.getUpperBound());
  auto steady = scf::ForOp::create(
      builder, loop.getLowerBound(), end, stride * (isPaired ? 2 : 1),
      loop.getInitArgs(), [](OpBuilder &, Location, Value, ValueRange) {});
  builder.setInsertionPointToEnd(steady.getBody());
  SmallVector<Value> indices{steady.getInductionVar()};
  if (isPaired)
    indices.push_back(stride + indices.front());
  scf::YieldOp::create(builder,
                       step.emit(builder, indices, steady.getRegionIterArgs()));
  builder.setInsertionPoint(loop);
  loop.replaceAllUsesWith(hasOddOne
                              ? step.emit(builder, end, steady.getResults())
                              : SmallVector<Value>(steady.getResults()));
  loop.erase();
}

namespace {
struct OverlapPromotion
    : tile::impl::OverlapPromotionPassBase<OverlapPromotion> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (std::optional<Step> step = Step::match(loop))
        overlap(*step);
    });
  }
};
} // namespace
