// Products on a GPU's ordinary cores. Each thread keeps a block of results, so
// that an operand, once loaded, serves several of them.

#include "Dealer.h"
#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kBlock = 128;
constexpr int64_t kProductVector = 4;

static void setProductVector(Dealer &dealer, const DimFacts &dim) {
  dealer.setVector(dim.name,
                   std::min(dim.getVectorWidth(kVectorBytes), kProductVector));
}

/// Brings a thread's share of a dimension up to `elements`.
static void setShare(Dealer &dealer, StringAttr dim, int64_t elements) {
  dealer.addRepeats(dim, elements / dealer.countElements(dim));
}

/// The summed dimension that most of the memory is contiguous along.
static const DimFacts &findSummed(const KernelFacts &facts) {
  return *llvm::max_element(facts.dims,
                            [](const DimFacts &a, const DimFacts &b) {
                              return std::pair(a.isReduced, a.contiguousBytes) <
                                     std::pair(b.isReduced, b.contiguousBytes);
                            });
}

/// Each thread keeps a square of a product's results, as large as leaves every
/// multiprocessor its blocks, and the L1 cache shares out the operands.
static Schedule planProduct(const KernelFacts &facts, const Target &target) {
  constexpr int64_t kLongSum = 256;
  const DimFacts &summed = findSummed(facts);
  Dealer dealer(facts);
  setProductVector(dealer, summed);
  // The cache serves one line at a time, so neighbouring threads share the sum
  // where different columns would each take a line.
  bool sharesSum = summed.size >= kLongSum &&
                   llvm::any_of(facts.accesses, [&](const AccessFacts &access) {
                     return access.contiguous == summed.name &&
                            llvm::is_contained(access.dims, facts.reuse[1]);
                   });
  if (sharesSum)
    dealer.addThreads(summed.name, 4);
  for (auto [name, threads] : {std::pair(facts.reuse[1], 8),
                               std::pair(facts.reuse[0], sharesSum ? 8 : 16)}) {
    setProductVector(dealer, facts.get(name));
    dealer.addThreads(name, threads, threads);
  }
  Dims rows;
  for (const DimFacts &dim : facts.dims)
    if (dim.isRow)
      rows.push_back(dim.name);
  int64_t largest = facts.reductions.size() == 1 ? 8 : 4;
  for (int64_t side = 2; side <= largest; side *= 2)
    for (StringAttr name : facts.reuse)
      if (dealer.countTiles(rows) >= 4 * target.multiprocessors)
        setShare(dealer, name, side);
  setShare(dealer, summed.name, kProductVector);
  return dealer.schedule;
}

/// An output dimension whose every tile repeats an earlier reduction, as the
/// columns of attention's output repeat its scores; or null.
static const DimFacts *findChained(const KernelFacts &facts) {
  for (const DimFacts &dim : facts.dims)
    if (dim.isOutput && !dim.isRow && !dim.isReduced &&
        llvm::any_of(facts.reductions, [&](Operation *reduction) {
          return hasDim(reduction->getResult(0), dim.name);
        }))
      return &dim;
  return nullptr;
}

/// A few threads keep a whole row of results, and each repeats its scores.
static Schedule planChain(const KernelFacts &facts, const DimFacts &columns) {
  constexpr int64_t kColumns = 32, kMostThreads = 8;
  /// Of the keys, and of the sum in each score.
  constexpr std::array<int64_t, 2> kShares{8, 4};
  Dealer dealer(facts);
  setProductVector(dealer, columns);
  int64_t threads = std::min<int64_t>(
      llvm::PowerOf2Ceil(llvm::divideCeil(columns.size, kColumns)),
      kMostThreads);
  dealer.addThreads(columns.name, threads, threads);
  setShare(dealer, columns.name, kColumns);
  dealer.fillThreads(facts.sharer, kBlock);
  auto summed = llvm::make_filter_range(
      facts.dims, [](const DimFacts &dim) { return dim.isReduced; });
  for (auto [dim, share] : llvm::zip(summed, kShares)) {
    setProductVector(dealer, dim);
    setShare(dealer, dim.name, share);
  }
  return dealer.schedule;
}

std::optional<Schedule>
mlir::kgen::chooseProductSchedule(const KernelFacts &facts,
                                  const Target &target) {
  if (const DimFacts *columns = findChained(facts); columns && facts.sharer)
    return planChain(facts, *columns);
  if (!facts.reuse.empty())
    return planProduct(facts, target);
  return std::nullopt;
}
