// Schedules for products that mostly stream one operand, the weights: because
// the other has few columns, or because they are quantised and must pass
// through registers. The constants come from sweeps on an H100.

#include "Dealer.h"
#include "Heuristics.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "WarpProducts.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::divideCeilSigned;

namespace {

/// The rows and columns of one mma.sync.
constexpr int64_t kSlabRows = 16, kEight = 8;
/// Each warp loads all the columns, so with more they belong in shared memory.
constexpr int64_t kMostColumns = 32;
/// The rows of two consumers.
constexpr int64_t kWarpgroupRows = 128;

class ThinProduct {
public:
  /// `side` is the operand of the first contraction that has the rows.
  static std::optional<ThinProduct> match(const KernelFacts &facts, int side);

  std::optional<Schedule> plan(const Target &target) const;

private:
  explicit ThinProduct(const KernelFacts &facts) : facts(facts) {}

  bool findWeights();
  int64_t countPacked(ReadOp read, StringAttr dim) const;
  int64_t getSize(StringAttr dim) const { return facts.get(dim).size; }
  /// The multiple of 8 that cuts the columns evenly into tiles of up to `most`.
  int64_t getWidth(int64_t most) const {
    int64_t tiles = divideCeilSigned(getSize(columns), most);
    return divideCeilSigned(getSize(columns), tiles * kEight) * kEight;
  }
  double countItems(int64_t height, int64_t width) const;
  int64_t countSlabs(int64_t width) const;
  Schedule planWarps(const Target &target) const;
  Schedule planWarpgroups(const Target &target) const;

  const KernelFacts &facts;
  StringAttr rows, columns, summed;
  /// The sizes of all the dimensions that only one operand has.
  double allRows = 1, allColumns = 1;
  /// For each row and term, over all the products.
  double weightBytes = 0;
  /// A thread's runs along the rows and along the sum.
  int64_t neighbours = 1, terms = kEight;
  bool isAligned = true, isQuantised = false, isInBytes = false;
};

} // namespace

/// How many positions along `dim` share one element of what is read.
int64_t ThinProduct::countPacked(ReadOp read, StringAttr dim) const {
  for (auto [subscript, extent] :
       llvm::zip(read.getSubscripts(), read.getSource().getType().getShape()))
    if (hasDim(subscript, dim) && extent > 0)
      return static_cast<int64_t>(
          llvm::PowerOf2Ceil(llvm::divideCeil(facts.get(dim).size, extent)));
  return 1;
}

/// Sizes the runs so that the largest read moves whole vectors.
bool ThinProduct::findWeights() {
  constexpr int64_t kLongestRun = 32;
  constexpr double kLeastBytes = 0.25;
  ReadOp largest;
  double most = 0;
  for (ReadOp read : KernelOp(facts.kernel).getOps<ReadOp>()) {
    if (!hasDim(read, rows) || !hasDim(read, summed))
      continue;
    double bytes = read.getType().getElementTypeBitWidth() / 8.0 /
                   static_cast<double>(countPacked(read, rows) *
                                       countPacked(read, summed));
    // A group's scales weigh next to nothing.
    weightBytes += bytes >= kLeastBytes ? bytes : 0;
    if (bytes > most)
      std::tie(largest, most) = std::pair(read, bytes);
  }
  if (weightBytes == 0)
    return false;
  MemRefType type = largest.getSource().getType();
  int64_t perVector =
      kVectorBytes / llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
  isAligned =
      type.getShape().back() > 0 && getVectorLimit(type) % perVector == 0;
  isQuantised = most < 2;
  isInBytes = perVector == kVectorBytes;
  StringAttr contiguous =
      getContiguousDim(largest.getSource(), largest.getSubscripts());
  if (contiguous == rows)
    neighbours = std::min(perVector * countPacked(largest, rows), kEight);
  else if (contiguous == summed)
    // An unaligned run takes one more vector than it is long.
    terms = std::clamp(perVector * countPacked(largest, summed),
                       isAligned ? kEight : 2 * kEight, kLongestRun);
  return contiguous == rows || contiguous == summed;
}

std::optional<ThinProduct> ThinProduct::match(const KernelFacts &facts,
                                              int side) {
  linalg::ContractOp first = facts.contractions.front();
  Value own = first.getInputs()[side], other = first.getInputs()[1 - side];
  Dims rows, columns, summed;
  for (const DimFacts &dim : facts.dims) {
    bool isOwn = hasDim(own, dim.name), isOther = hasDim(other, dim.name);
    if (dim.isReduced && isOwn && isOther)
      summed.push_back(dim.name);
    else if (!dim.isRow)
      return std::nullopt;
    else if (isOwn != isOther)
      (isOwn ? rows : columns).push_back(dim.name);
  }
  auto isAlike = [&](linalg::ContractOp op) {
    return hasHalfOperands(op) &&
           llvm::all_of(op.getInputs(), [&](Value operand) {
             return !facts.followsReduction(operand) &&
                    (getDims(operand) == getDims(own) ||
                     getDims(operand) == getDims(other));
           });
  };
  if (rows.empty() || columns.empty() || summed.size() != 1 ||

      !llvm::all_of(facts.contractions, isAlike))
    return std::nullopt;

  auto getLargest = [&](const Dims &dims) {
    return *llvm::max_element(dims, [&](StringAttr a, StringAttr b) {
      return facts.get(a).size < facts.get(b).size;
    });
  };
  ThinProduct product(facts);
  product.rows = getLargest(rows);
  product.columns = getLargest(columns);
  product.summed = summed.front();
  product.allRows = facts.count(rows);
  product.allColumns = facts.count(columns);
  return product.findWeights() ? std::optional(product) : std::nullopt;
}

double ThinProduct::countItems(int64_t height, int64_t width) const {
  double items = 1;
  for (const DimFacts &dim : facts.dims)
    if (dim.isRow)
      items *= static_cast<double>(
          divideCeilSigned(dim.size, dim.name == rows      ? height
                                     : dim.name == columns ? width
                                                           : 1));
  return items;
}

/// The fewest that keep the columns from dwarfing the weights in a warp's
/// loads. Shifting unaligned ones costs more.
int64_t ThinProduct::countSlabs(int64_t width) const {
  constexpr int64_t kMostSlabs = 4;
  double perSlab = kSlabRows * weightBytes * (isAligned ? 2 : 1);
  int64_t slabs = divideCeilSigned(neighbours, 2);
  while (slabs < kMostSlabs &&
         static_cast<double>(slabs) * perSlab < static_cast<double>(2 * width))
    slabs *= 2;
  return slabs;
}

/// A few small blocks for each multiprocessor do best, since they drift apart
/// and one's loads are in flight while another's warps meet.
Schedule ThinProduct::planWarps(const Target &target) const {
  constexpr int64_t kMostCluster = 8, kMostWarps = 8, kMostRuns = 4;
  /// What a warp loads at a time, and what a block does of one row.
  constexpr double kMostWarpBytes = 8 << 10, kLeastLineBytes = 1 << 10;
  auto multiprocessors = static_cast<double>(target.multiprocessors);
  int64_t width = getWidth(kMostColumns), slabs = countSlabs(width);
  int64_t cluster = 1, warps = 4, runs = 1;
  auto countBlocks = [&] {
    return countItems(kSlabRows * slabs, width) * static_cast<double>(cluster);
  };
  auto countTerms = [&] { return cluster * warps * runs * 4 * terms; };
  auto hasSteps = [&](int64_t steps) {
    return getSize(summed) > (steps - 1) * countTerms();
  };

  // Few rows are all latency, and are spread as thinly as they can be.
  if (countBlocks() * (hasSteps(kMostCluster) ? kMostCluster : 2) <
      multiprocessors) {
    width = kEight;
    slabs = divideCeilSigned(neighbours, 2);
  }
  while (warps > 1 && 2 * getSize(summed) <= countTerms())
    warps /= 2;
  while (target.hasClusters && cluster < kMostCluster &&
         countBlocks() < 2.5 * multiprocessors && hasSteps(isAligned ? 5 : 3))
    cluster *= 2;

  double runBytes = static_cast<double>(4 * terms) *
                    (static_cast<double>(kSlabRows * slabs) * weightBytes +
                     static_cast<double>(2 * width));
  auto isLineShort = [&] {
    return static_cast<double>(countTerms()) * weightBytes < kLeastLineBytes;
  };
  // Unpacking takes registers too, and many blocks must still fit one wave.
  bool isCrowded = isQuantised && countBlocks() > 4 * multiprocessors;
  while (isAligned && runs < kMostRuns && hasSteps(2) &&
         static_cast<double>(2 * runs) * runBytes <=
             kMostWarpBytes / (isCrowded ? 2 : 1) &&
         (runs == 1 || isLineShort()))
    runs *= 2;
  if (warps < kMostWarps && hasSteps(2) &&
      (countBlocks() < 2 * multiprocessors ||
       (isAligned && !isQuantised && isLineShort() && hasSteps(9))))
    warps *= 2;

  Schedule schedule;
  schedule.tile[columns] = width;
  schedule.tile[rows] = kSlabRows * slabs;
  schedule.tile[summed] = countTerms();
  schedule.vectors[rows] = neighbours;
  schedule.vectors[summed] = terms;
  schedule.cluster = cluster;
  schedule.warpProducts = {rows, {}, width >= getSize(columns)};
  schedule.warpProducts->warps[summed] = warps * cluster;
  return schedule;
}

/// A consumer waits for its products before it unpacks more weights, so its
/// steps are as long as registers and four stages allow.
Schedule ThinProduct::planWarpgroups(const Target &target) const {
  constexpr int64_t kShortestStep = 64, kLongestStep = 512, kMostWidth = 256;
  constexpr double kMostSlotBytes = 48 << 10;
  int64_t products = std::ssize(facts.contractions);
  int64_t width = getWidth(kMostWidth / products), step = kShortestStep;
  double termBytes =
      kWarpgroupRows * weightBytes + static_cast<double>(2 * width);
  while (2 * step * products <= kLongestStep && step < getSize(summed) &&
         static_cast<double>(2 * step) * termBytes <= kMostSlotBytes)
    step *= 2;

  Schedule schedule;
  schedule.tile[columns] = width;
  schedule.tile[rows] = kWarpgroupRows;
  schedule.tile[summed] = step;
  schedule.tensorCores = {rows, /*warpgroups=*/2, std::nullopt,
                          /*pingPong=*/false};
  schedule.work = {.blocks = target.multiprocessors};
  return schedule;
}

std::optional<Schedule> ThinProduct::plan(const Target &target) const {
  /// With fewer products than this, setting wgmma up takes longer than they do.
  constexpr double kSmall = 1 << 25;
  bool isThin = allColumns <= allRows &&
                (allColumns <= kMostColumns ||
                 (allColumns <= 4 * kMostColumns &&
                  countItems(1, 1) * facts.count(summed) <= kSmall));
  // Warps would load four times as much of the columns as of the weights.
  bool outweighs = isInBytes && neighbours == 1 &&
                   allColumns >= 2 * kSlabRows * weightBytes &&
                   countItems(kWarpgroupRows, getSize(columns)) >=
                       0.75 * static_cast<double>(target.multiprocessors);
  if (target.hasWgmma && isQuantised && isAligned &&
      facts.contractions.size() <= 2 && (!isThin || outweighs))
    return planWarpgroups(target);
  return isThin ? std::optional(planWarps(target)) : std::nullopt;
}

std::optional<Schedule> mlir::kgen::chooseThinSchedule(const KernelFacts &facts,
                                                       const Target &target) {
  if (facts.contractions.empty() ||
      facts.contractions.size() != facts.reductions.size())
    return std::nullopt;
  for (int side : {0, 1})
    if (std::optional<ThinProduct> product = ThinProduct::match(facts, side))
      if (std::optional<Schedule> schedule = product->plan(target))
        return schedule;
  return std::nullopt;
}
