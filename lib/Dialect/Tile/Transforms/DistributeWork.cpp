#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "StreamedSums.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_DISTRIBUTEWORKPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Blocks enough to keep any GPU busy when the count of items is not known, and
/// the most that a grid may have.
constexpr int64_t kDynamicBlocks = 4096;
constexpr int64_t kMaxBlocks = INT32_MAX;

/// Splits an item's number into one index for each count. With `banded`, `band`
/// values of that index go by before any other index moves.
static SmallVector<Integer> delinearize(Integer item, ArrayRef<Integer> counts,
                                        std::optional<size_t> banded,
                                        int64_t band) {
  SmallVector<Integer> indices(counts.size(), item);
  auto split = [&](Integer rest, size_t begin, size_t end) {
    for (size_t position : llvm::reverse(llvm::seq(begin, end))) {
      indices[position] = position == begin ? rest : rest % counts[position];
      rest = rest / counts[position];
    }
  };
  if (!banded || band == 1) {
    split(item, 0, counts.size());
    return indices;
  }
  Integer inner = item.like(1);
  for (Integer count : counts.drop_front(*banded + 1))
    inner = inner * count;
  Integer plane = inner * counts[*banded];
  Integer inPlane = item % plane, inBand = inPlane % (inner * band);
  Integer first = inPlane / (inner * band) * band;
  Integer height = (counts[*banded] - first).min(band);
  split(item / plane, 0, *banded);
  indices[*banded] = first + inBand % height;
  split(inBand / height, *banded + 1, counts.size());
  return indices;
}

/// The indices of a work item. `counts` counts clusters along `chosen`.
static SmallVector<Integer> locate(Integer item, SmallVector<Integer> counts,
                                   std::optional<size_t> chosen,
                                   WorkAttr work) {
  // Items of one length are kept together, across the dimension before.
  bool swaps = chosen > 0 && work.getDescending();
  if (swaps)
    std::swap(counts[*chosen], counts[*chosen - 1]);
  SmallVector<Integer> indices =
      delinearize(item, counts, swaps ? *chosen - 1 : chosen, work.getBand());
  // This changes nothing, but lets range analysis see that it does not.
  for (auto [index, count] : llvm::zip(indices, counts))
    index = index.apply<arith::MinUIOp>(count - 1);
  if (swaps) {
    std::swap(counts[*chosen], counts[*chosen - 1]);
    std::swap(indices[*chosen], indices[*chosen - 1]);
  }
  if (chosen && work.getDescending())
    indices[*chosen] = counts[*chosen] - 1 - indices[*chosen];
  return indices;
}

/// Opens the loop over a worker's items, and gives its index.
static Integer buildRounds(ImplicitLocOpBuilder &builder, Integer rounds) {
  auto loop =
      scf::ForOp::create(builder, rounds.like(0), rounds, rounds.like(1));
  loop->setAttr(kItemsAttrName, builder.getUnitAttr());
  builder.setInsertionPointToStart(loop.getBody());
  return rounds.like(loop.getInductionVar());
}

/// Opens that loop for whole items, and gives the current one.
static Integer buildItemLoop(ImplicitLocOpBuilder &builder, Integer worker,
                             int64_t workers, Integer items, bool zigzags) {
  auto getSeat = [&](Integer round) {
    if (!zigzags)
      return worker;
    return (round % 2).equals(0).select(worker,
                                        worker.like(workers - 1) - worker);
  };
  Integer fullRounds = items / workers;
  Integer rounds = (getSeat(fullRounds) < items % workers)
                       .select(fullRounds + 1, fullRounds);
  Integer round = buildRounds(builder, rounds);
  return round * workers + getSeat(round);
}

/// A tile covers a dimension of size 0 too, but an empty result needs no work.
static bool storesOnlyEmptyTensors(scf::ForallOp forall) {
  bool hasEmpty = false, hasOther = false;
  forall.walk([&](StoreOp store) {
    bool isEmpty =
        llvm::is_contained(store.getMemory().getType().getShape(), 0);
    (isEmpty ? hasEmpty : hasOther) = true;
  });
  return hasEmpty && !hasOther;
}

/// The fewest items that there may be, and the most.
static std::pair<int64_t, int64_t> boundItems(Value items, KernelOp kernel) {
  if (std::optional<int64_t> count = getConstantIntValue(items))
    return {*count, *count};
  auto [fewest, most] = RangeAnalysis(kernel).getBounds(items);
  // Even an unknown size has a bound once it is divided into tiles.
  return {fewest, fewest < 0 || most > kMaxBlocks ? INT64_MAX : most};
}

static void distribute(KernelOp kernel, scf::ForallOp forall) {
  MLIRContext *context = kernel.getContext();
  auto work = kernel->getAttrOfType<WorkAttr>(kWorkAttrName);
  if (!work)
    work = WorkAttr::get(context, 0, {}, 1, 1, false);
  std::optional<size_t> chosen;
  if (auto dims = forall->getAttrOfType<OverAttr>(kWorkDimsAttrName))
    if (const auto *found = llvm::find(dims.getDims(), work.getDim());
        found != dims.getDims().end())
      chosen = found - dims.getDims().begin();
  // One tile along the dimension leaves a cluster nothing to share out.
  int64_t cluster = chosen ? work.getCluster() : 1;

  ImplicitLocOpBuilder builder(forall.getLoc(), forall);
  SmallVector<Integer> counts;
  Integer items(builder, storesOnlyEmptyTensors(forall) ? 0 : 1);
  for (Value bound : forall.getUpperBound(builder)) {
    Integer count(builder, builder.createOrFold<arith::IndexCastOp>(
                               builder.getI64Type(), bound));
    counts.push_back(counts.size() == chosen ? (count + cluster - 1) / cluster
                                             : count);
    items = items * counts.back();
  }

  auto [fewest, most] = boundItems(items, kernel);
  if (fewest == most)
    items = items.like(most);
  int64_t limit = work.getBlocks()   ? work.getBlocks()
                  : most < INT64_MAX ? kMaxBlocks
                                     : kDynamicBlocks;
  int64_t workerBlocks = cluster * getTeamBlocks(kernel);
  bool streams = kernel->removeAttr(kStreamAttrName) != nullptr;
  int64_t workers = std::clamp<int64_t>(
      streams ? limit : most, 1, std::max<int64_t>(limit / workerBlocks, 1));
  kernel.setGridAttr(
      GridAttr::get(context, workers * workerBlocks, 1, workerBlocks, 0));

  Integer block(builder, BlockIdOp::create(builder, builder.getI64Type(),
                                           workers * workerBlocks));
  Integer item = block / workerBlocks;
  if (streams) {
    StreamedSums sums(builder, forall, items, block, workers, workerBlocks);
    item = sums.enter(buildRounds(builder, sums.countRounds()));
  } else if (fewest != workers || most != workers) {
    item = buildItemLoop(builder, item, workers, items, work.getDescending());
  }
  SmallVector<Integer> indices = locate(item, counts, chosen, work);
  if (cluster > 1)
    indices[*chosen] =
        indices[*chosen] * cluster +
        ClusterRankOp::create(builder, builder.getI64Type(), cluster)
            .getResult();

  IRRewriter rewriter(builder);
  auto arguments = llvm::map_to_vector(indices, [&](Value index) -> Value {
    return arith::IndexCastOp::create(builder, builder.getIndexType(), index);
  });
  rewriter.eraseOp(forall.getTerminator());
  rewriter.inlineBlockBefore(forall.getBody(), builder.getInsertionBlock(),
                             builder.getInsertionPoint(), arguments);
  rewriter.eraseOp(forall);
  kernel->removeAttr(kWorkAttrName);
}

namespace {
struct DistributeWork : tile::impl::DistributeWorkPassBase<DistributeWork> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto foralls = llvm::to_vector(kernel.getOps<scf::ForallOp>());
    if (foralls.size() != 1 || !foralls.front().isNormalized() ||
        foralls.front().getNumResults() > 0) {
      kernel.emitOpError("needs one scf.forall of work items; tile it first");
      return signalPassFailure();
    }
    distribute(kernel, foralls.front());
  }
};
} // namespace
