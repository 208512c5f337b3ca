// Schedules for a GPU's ordinary cores: neighbouring threads take neighbouring
// 16-byte pieces, and each has several loads in flight.

#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

constexpr int64_t kVectorBytes = 16;
constexpr int64_t kWarp = 32;
constexpr int64_t kBlockThreads = 256;
constexpr int64_t kMaxBlockThreads = 1024;
/// The most elements of one tile that a thread should hold.
constexpr int64_t kMaxElements = 64;
constexpr int64_t kLoadsInFlight = 4;

/// Deals threads and registers out to dimensions, fastest first.
class Dealer {
public:
  explicit Dealer(const KernelFacts &facts) : facts(facts) {}

  /// Gives a dimension up to `most` more threads, if it can use them.
  void addThreads(const DimFacts &dim, int64_t most, int64_t vector = 1) {
    if (!schedule.threads.contains(dim.name))
      schedule.tile[dim.name] = schedule.vectors[dim.name] = vector;
    int64_t count = std::min<int64_t>(std::max<int64_t>(most, 1),
                                      llvm::PowerOf2Ceil(countTiles(dim)));
    // Fewer threads leave less of the last tile idle.
    while (count > kWarp &&
           llvm::alignTo(countTiles(dim), count) > countTiles(dim) * 9 / 8)
      count /= 2;
    schedule.threads.try_emplace(dim.name, 1).first->second *= count;
    schedule.tile[dim.name] *= count;
    threads *= count;
  }

  /// Lets each thread take up to `most` times as much of a dimension.
  int64_t addRepeats(const DimFacts &dim, int64_t most) {
    int64_t tiles = countTiles(dim);
    int64_t repeats = llvm::divideCeil(
        tiles, llvm::divideCeil(tiles, std::max<int64_t>(most, 1)));
    schedule.tile.try_emplace(dim.name, 1).first->second *= repeats;
    return repeats;
  }

  /// Fills the block from the dimensions that `accepts`, innermost first.
  void fillBlock(int64_t total, function_ref<bool(const DimFacts &)> accepts) {
    for (const DimFacts &dim : llvm::reverse(facts.dims))
      if (accepts(dim))
        addThreads(dim, total / threads);
  }

  /// Spreads `most` repeats over the dimensions that `accepts`.
  void unroll(int64_t most, function_ref<bool(const DimFacts &)> accepts) {
    for (const DimFacts &dim : llvm::reverse(facts.dims))
      if (accepts(dim))
        most /= addRepeats(dim, most);
  }

  int64_t countTiles(const DimFacts &dim) const {
    return llvm::divideCeil(
        dim.size, std::max<int64_t>(schedule.tile.lookup(dim.name), 1));
  }

  double countBlocks() const {
    double blocks = 1;
    for (const DimFacts &dim : facts.dims)
      blocks *= dim.isRow ? static_cast<double>(countTiles(dim)) : 1;
    return blocks;
  }

  const KernelFacts &facts;
  Schedule schedule;
  int64_t threads = 1;
};

} // namespace

static bool isRow(const DimFacts &dim) { return dim.isRow; }
static bool isReduced(const DimFacts &dim) { return dim.isReduced; }

/// Each thread keeps a small square of a product's results.
static void dealProduct(Dealer &dealer) {
  for (StringAttr name : llvm::reverse(dealer.facts.reuse)) {
    const DimFacts &dim = dealer.facts.get(name);
    int64_t vector = std::min<int64_t>(dim.getVectorWidth(kVectorBytes), 4);
    dealer.addThreads(dim, 16, vector);
    dealer.addRepeats(dim, 4 / vector);
  }
  for (const DimFacts &dim : dealer.facts.dims)
    if (dim.isReduced && dim.getVectorWidth(kVectorBytes) > 1)
      return dealer.addThreads(dim, 1, dim.getVectorWidth(kVectorBytes));
}

/// Threads share rows that are contiguous. A row that is read again after its
/// reductions stays in registers, if it fits.
static void dealRows(Dealer &dealer, const DimFacts &inner) {
  int64_t vector = inner.getVectorWidth(kVectorBytes);
  int64_t vectors = llvm::divideCeil(inner.size, vector);
  int64_t repeats = std::max(kLoadsInFlight, 16 / vector);
  bool staysOnChip = dealer.facts.reductions.size() + inner.isOutput > 1 &&
                     inner.size <= kMaxBlockThreads * kMaxElements / 2;
  int64_t wanted = std::max<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(vectors, repeats)), kWarp);
  dealer.addThreads(
      inner, std::min(wanted, staysOnChip ? kMaxBlockThreads : kBlockThreads),
      vector);
  dealer.addRepeats(inner, staysOnChip ? kMaxElements / vector : repeats);
  dealer.fillBlock(kBlockThreads / 2, isRow);
}

/// Threads take outputs that are contiguous, and share the reductions only if
/// there are too few of those.
static void dealColumns(Dealer &dealer, const DimFacts &inner,
                        const Target &target) {
  const KernelFacts &facts = dealer.facts;
  int64_t vector = inner.getVectorWidth(kVectorBytes);
  auto busy = static_cast<double>(target.multiprocessors);
  if (!facts.reductions.empty() &&
      dealer.countBlocks() <
          busy * static_cast<double>(kBlockThreads * vector)) {
    dealer.addThreads(inner, 8, vector);
    dealer.fillBlock(kBlockThreads, [](const DimFacts &dim) {
      return dim.isReduced && dim.size >= kWarp;
    });
  }

  // A second contiguous dimension makes each thread transpose a small square.
  for (const DimFacts &other : facts.dims) {
    if (&other == &inner || !facts.reductions.empty() ||
        other.contiguousBytes < inner.contiguousBytes / 4)
      continue;
    dealer.addThreads(inner, 8, vector);
    dealer.addThreads(other, 16, other.getVectorWidth(kVectorBytes));
    return dealer.fillBlock(kBlockThreads / 2, isRow);
  }

  dealer.addThreads(inner, kBlockThreads / dealer.threads, vector);
  dealer.fillBlock(kBlockThreads, isRow);
  if (!facts.reductions.empty())
    dealer.unroll(std::min<int64_t>(9, kMaxElements * 9 / 8 / vector),
                  isReduced);
  else if (dealer.countBlocks() > busy * 16)
    dealer.unroll(std::max<int64_t>(2, 8 / vector), isRow);
}

Schedule mlir::kgen::chooseThreadSchedule(const KernelFacts &facts,
                                          const Target &target) {
  Dealer dealer(facts);
  const DimFacts *inner = facts.getInnermost();
  if (!facts.reuse.empty())
    dealProduct(dealer);
  else if (inner && !inner->isRow)
    dealRows(dealer, *inner);
  else if (inner)
    dealColumns(dealer, *inner, target);
  return dealer.schedule;
}
