// Splits a reduction whose rows are too few to fill the machine, or whose chain
// of additions is too long to stay accurate.

#include "Heuristics.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"

using namespace mlir;
using namespace mlir::kgen;

/// A multiprocessor reads about this much while another kernel starts.
constexpr double kLeastBytesToSplit = 256 << 10;
constexpr double kLeastBytesPerPart = 32 << 10;
/// The states are written and read again, which must stay a small cost.
constexpr double kBytesPerStateByte = 8;
/// Rounding errors of float32 add up to its tolerance in some 2^20 steps.
constexpr double kMostSteps = 1 << 14;
/// A merge of about as many terms would be split in its turn, without end.
constexpr double kLeastTermsPerPart = 32;
constexpr double kMostWays = 1 << 16;
/// So many threads keep a multiprocessor's share of the memory busy.
constexpr int64_t kResidentThreads = 1024;

namespace {

/// A kernel under the schedule that it would get unsplit.
struct Draft {
  Draft(KernelOp kernel, const Target &target)
      : facts(kernel), schedule(chooseSchedule(kernel, target)) {}

  int64_t getTile(StringAttr dim) const {
    return std::max<int64_t>(schedule.tile.lookup(dim), 1);
  }

  double countTiles(ArrayRef<StringAttr> dims) const {
    double tiles = 1;
    for (StringAttr dim : dims)
      tiles *= static_cast<double>(
          llvm::divideCeil(facts.get(dim).size, getTile(dim)));
    return tiles;
  }

  /// The work items that differ along `dims`.
  double countItems(ArrayRef<StringAttr> dims) const {
    return countTiles(llvm::filter_to_vector(
        dims, [&](StringAttr dim) { return facts.get(dim).isRow; }));
  }

  double countItems() const {
    return countItems(llvm::map_to_vector(
        facts.dims, [](const DimFacts &dim) { return dim.name; }));
  }

  double countBytes(Value value) const {
    unsigned bits = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    return facts.count(getDims(value)) * std::max(bits / 8, 1U);
  }

  KernelFacts facts;
  Schedule schedule;
};

} // namespace

/// The fewest ways that nearly fill whole waves of blocks.
static double countWaysToFill(const Draft &draft, const Target &target) {
  int64_t threads = 1;
  for (int64_t count : llvm::make_second_range(draft.schedule.threads))
    threads *= count;
  // A block of a thin product keeps a multiprocessor busy.
  if (draft.schedule.warpProducts)
    threads = kResidentThreads * draft.schedule.cluster;
  // Threads that carry columns, or states of several parts, take twice the
  // registers.
  bool isHeavy = !findCarried(draft.facts).empty() ||
                 llvm::any_of(draft.facts.reductions, [](Operation *op) {
                   return op->getNumResults() > 2;
                 });
  int64_t resident = kResidentThreads / (isHeavy ? 2 : 1);
  bool ownsMultiprocessor = draft.schedule.tensorCores || !target.isGpu;
  // A cluster's threads may fill more than one multiprocessor.
  auto wave = static_cast<double>(
      ownsMultiprocessor
          ? target.multiprocessors
          : std::max<int64_t>(target.multiprocessors * resident /
                                  std::max(threads, kResidentThreads / 16),
                              1));
  double items = draft.countItems();
  if (items >= wave * (ownsMultiprocessor ? 0.8 : 0.5))
    return 1;
  double slots = wave;
  while (std::fmod(slots, items) > 0.15 * slots)
    slots += wave;
  return std::floor(slots / items);
}

/// Slightly fewer ways, if that makes the parts even and so spares them a mask.
static int64_t evenOut(int64_t ways, int64_t size, int64_t multiple) {
  for (int64_t fewer = ways; fewer > 0 && fewer * 10 >= ways * 9; --fewer)
    if (size % (fewer * multiple) == 0)
      return fewer;
  return ways;
}

/// `slack` is how many unsplit kernels the machine could run at once. The more
/// it could, the more states are worth their cost.
static Split planSplit(const Draft &draft, const DimFacts &dim, double slack,
                       const Target &target) {
  KernelOp kernel = draft.facts.kernel;
  double bytes = 0, itemBytes = 0, stateBytes = 0, steps = 0, terms = 0;
  // A merge does not, or it would be split again without end.
  bool sumsProducts =
      llvm::any_of(findSplittable(kernel, dim.name), [&](Operation *op) {
        return isa<linalg::ContractOp>(op) ||
               draft.facts.followsReduction(op->getOperand(0));
      });
  for (ReadOp read : kernel.getOps<ReadOp>()) {
    if (!hasDim(read, dim.name))
      continue;
    bytes += draft.countBytes(read);
    itemBytes += draft.countBytes(read) / draft.countItems(getDims(read));
    // A sum of blocks' products has their terms too.
    if (draft.schedule.tensorCores && sumsProducts)
      terms = std::max(terms, draft.facts.count(llvm::filter_to_vector(
                                  getDims(read), [&](StringAttr each) {
                                    return draft.facts.get(each).isReduced;
                                  })));
  }
  for (Operation *reduction : findSplittable(kernel, dim.name)) {
    steps = std::max(steps, draft.countTiles(getReducedDims(reduction)));
    terms = std::max(terms, draft.facts.count(getReducedDims(reduction)));
    for (Value state : reduction->getResults())
      stateBytes += draft.countBytes(state);
  }

  if (stateBytes == 0)
    return {dim.name, 1};

  double ways = 1;
  if (draft.schedule.warpProducts)
    itemBytes /= static_cast<double>(draft.schedule.cluster);
  if (itemBytes >= kLeastBytesToSplit)
    ways = std::min({countWaysToFill(draft, target),
                     itemBytes / kLeastBytesPerPart,
                     slack * bytes / (stateBytes * kBytesPerStateByte)});
  ways = std::min({std::max(ways, steps / kMostSteps), kMostWays,
                   draft.countTiles(dim.name), terms / kLeastTermsPerPart});
  // Parts of whole tiles need no masks, and keep accesses aligned.
  // On tensor cores a power of two leaves more tiles to choose from.
  auto multiple = static_cast<uint64_t>(draft.getTile(dim.name));
  if (draft.schedule.tensorCores)
    multiple = llvm::bit_floor(multiple);
  else if (target.isGpu)
    ways = static_cast<double>(evenOut(static_cast<int64_t>(ways), dim.size,
                                       static_cast<int64_t>(multiple)));
  return {dim.name, static_cast<int64_t>(ways), static_cast<int64_t>(multiple)};
}

/// The one dimension that a kernel's reductions sum products along, or null.
static const DimFacts *findPlainSum(const KernelFacts &facts) {
  auto reduced = llvm::make_filter_range(
      facts.dims, [](const DimFacts &dim) { return dim.isReduced; });
  if (facts.reductions.size() != facts.contractions.size() ||
      !llvm::hasSingleElement(reduced) || reduced.begin()->isOutput)
    return nullptr;
  return &*reduced.begin();
}

/// A product in `ways` parts takes as long as one part does on its share of the
/// machine, and then the merge.
static Split priceSplits(const Draft &draft, const DimFacts &dim,
                         const Target &target) {
  constexpr double kLaunchClocks = 2500, kStateBytesPerClock = 1250;
  constexpr int64_t kLeastSteps = 3;
  double stateBytes = 0;
  for (Operation *product : draft.facts.reductions)
    stateBytes += draft.countBytes(product->getResult(0));
  Split best{dim.name, 1, draft.getTile(dim.name)};
  double least = priceTensorCores(draft.facts, target)->first;
  KernelFacts part = draft.facts;
  Target share = target;
  for (int64_t ways : {2, 3, 4, 6, 8, 11, 16, 22, 32, 44, 64, 128}) {
    int64_t steps = llvm::divideCeilSigned(dim.size, ways * best.multiple);
    share.multiprocessors = target.multiprocessors / ways;
    double merge = kLaunchClocks +
                   static_cast<double>(ways) * stateBytes / kStateBytesPerClock;
    if (steps < kLeastSteps || share.multiprocessors == 0 || merge > least / 2)
      break;
    // Its accesses stay the whole's, which the parts together must wait for.
    part.dims[&dim - draft.facts.dims.data()].size = steps * best.multiple;
    auto priced = priceTensorCores(part, share);
    if (priced && priced->first + merge < least) {
      least = priced->first + merge;
      best.ways = ways;
    }
  }
  return best;
}

std::optional<Split> mlir::kgen::chooseSplit(KernelOp kernel,
                                             const Target &target) {
  Draft draft(kernel, target);
  if (const DimFacts *sum = findPlainSum(draft.facts);
      sum && draft.schedule.tensorCores &&
      priceTensorCores(draft.facts, target) &&
      draft.countTiles(sum->name) <= kMostSteps &&
      !findSplittable(kernel, sum->name).empty()) {
    Split split = priceSplits(draft, *sum, target);
    return split.ways > 1 ? std::optional(split) : std::nullopt;
  }
  double slack = std::max(
      static_cast<double>(target.multiprocessors) / draft.countItems(), 1.0);
  // Splitting is better than shrinking a product's tiles to make more of them.
  if (draft.schedule.tensorCores) {
    Target single = target;
    single.multiprocessors = 1;
    draft.schedule = chooseSchedule(kernel, single);
  }
  Split best{{}, 1};
  for (const DimFacts &dim : draft.facts.dims) {
    // The merge would be left with a pass over an output's dimension.
    bool isCarried =
        draft.schedule.tensorCores
            ? !dim.isRevisited
            : llvm::is_contained(findCarried(draft.facts), dim.name);
    if (!dim.isReduced || (dim.isOutput && !isCarried))
      continue;
    // Its first part would take all of an open range.
    if (KernelBuilder(kernel).getIota(dim.name)->hasAttr(kOpenAttrName))
      continue;
    if (Split split = planSplit(draft, dim, slack, target);
        split.ways > best.ways)
      best = split;
  }
  return best.dim ? std::optional(best) : std::nullopt;
}
