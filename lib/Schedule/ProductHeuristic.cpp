// Products on a GPU's ordinary cores. Each thread keeps a block of results, so
// that an operand, once loaded, serves several of them.

#include "Dealer.h"
#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kProductBlock = 128;
constexpr int64_t kProductVector = 4;

static void setProductVector(Dealer &dealer, const DimFacts &dim) {
  dealer.setVector(dim.name,
                   std::min(dim.getVectorWidth(kVectorBytes), kProductVector));
}

/// Brings a thread's share of a dimension up to `elements`.
static void setShare(Dealer &dealer, StringAttr dim, int64_t elements) {
  dealer.addRepeats(dim, elements / dealer.countElements(dim));
}

namespace {
/// The dimensions of a product: two that each only one operand has, the more
/// contiguous last, and the one that it sums along.
struct Product {
  StringAttr rows;
  StringAttr columns;
  const DimFacts &summed;
};
} // namespace

/// The summed dimension that most of the memory is contiguous along.
static const DimFacts &findSummed(const KernelFacts &facts,
                                  StringAttr except = {}) {
  auto rank = [&](const DimFacts &dim) {
    return std::pair(dim.isReduced && dim.name != except, dim.contiguousBytes);
  };
  return *llvm::max_element(
      facts.dims,
      [&](const DimFacts &a, const DimFacts &b) { return rank(a) < rank(b); });
}

static Dims getRows(const KernelFacts &facts) {
  Dims rows;
  for (const DimFacts &dim : facts.dims)
    if (dim.isRow)
      rows.push_back(dim.name);
  return rows;
}

/// Each thread keeps a block of a product's results, as large as leaves every
/// multiprocessor its blocks. A long sum's operands go through shared memory,
/// and a short one's through the L1 cache.
static Schedule planProduct(const KernelFacts &facts, Product product,
                            const Target &target) {
  constexpr int64_t kDepth = 16, kLeastStaged = 32;
  bool isStaged = product.summed.size >= kLeastStaged;
  Dealer dealer(facts);
  setProductVector(dealer, product.summed);
  for (auto [name, threads] :
       {std::pair(product.columns, 8), std::pair(product.rows, 16)}) {
    // Shared memory has vectors along both, whatever the tensors have.
    if (isStaged)
      dealer.setVector(name, kProductVector);
    else
      setProductVector(dealer, facts.get(name));
    dealer.addThreads(name, threads, threads);
  }
  dealer.fillThreads({product.columns, product.rows}, kProductBlock);
  auto grow = [&](StringAttr name, int64_t side) {
    if (!facts.get(name).isRow ||
        dealer.countTiles(getRows(facts)) >= 3 * target.multiprocessors)
      setShare(dealer, name, side);
  };
  int64_t products =
      llvm::count_if(facts.reductions, [&](Operation *reduction) {
        return llvm::is_contained(getReducedDims(reduction),
                                  product.summed.name);
      });
  for (int64_t side : {2, 4})
    for (StringAttr name : {product.rows, product.columns})
      grow(name, side);
  // With 8 by 8, the next stage's operands would spill.
  if (products == 1)
    grow(product.columns, 8);
  setShare(dealer, product.summed.name, kProductVector);
  if (isStaged)
    dealer.schedule.stage = {product.summed.name, kDepth};
  return dealer.schedule;
}

/// A long row dimension and a long reduced one that no read has both of, as the
/// bodies of an n-body sum and those that pull them; or none.
static Dims findPairs(const KernelFacts &facts) {
  constexpr int64_t kLong = 16;
  auto isRead = [&](ArrayRef<StringAttr> dims) {
    return llvm::any_of(facts.accesses, [&](const AccessFacts &access) {
      return access.isRead && llvm::all_of(dims, [&](StringAttr dim) {
               return llvm::is_contained(access.dims, dim);
             });
    });
  };
  // Threads are better spent along long lines of memory, as in a segment's sum.
  const DimFacts *inner = facts.getInnermost();
  bool hasLines = inner && inner->isRow && inner->size >= kLong;
  for (const DimFacts &row : llvm::reverse(facts.dims))
    for (const DimFacts &other : facts.dims)
      if (row.isRow && row.size >= kLong && (!hasLines || inner == &row) &&
          other.isReduced && !other.isOutput && other.size >= kLong &&
          isRead(other.name) && isRead(row.name) &&
          !isRead({row.name, other.name}))
        return {row.name, other.name};
  return {};
}

/// Each thread takes a few of both kinds, with all their coordinates, and
/// enough threads share each row to fill the machine.
static Schedule planPairs(const KernelFacts &facts, StringAttr rows,
                          StringAttr others, const Target &target) {
  constexpr int64_t kShare = 4, kResidentThreads = 1024;
  Dealer dealer(facts);
  dealer.setVector(others, 1);
  for (const DimFacts &dim : facts.dims)
    if (dim.name != others && !dim.isRow)
      dealer.setVector(dim.name, dim.size);
  dealer.setVector(rows, kShare);
  int64_t ways = llvm::PowerOf2Ceil(target.multiprocessors * kResidentThreads /
                                    dealer.countTiles(getRows(facts)));
  dealer.addThreads(others, std::min(ways, kWarp));
  dealer.fillThreads(rows, kProductBlock);
  setShare(dealer, others, kShare);
  return dealer.schedule;
}

/// Whether all that a pair's term reads are a few coordinates of each.
static bool hasFewCoordinates(const KernelFacts &facts, StringAttr others) {
  constexpr int64_t kMostCoordinates = 8;
  return llvm::all_of(facts.dims, [&](const DimFacts &dim) {
    return dim.isRow || dim.name == others ||
           (!dim.isDynamic && dim.size <= kMostCoordinates);
  });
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
  dealer.fillThreads(facts.sharer, kProductBlock);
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
  Dims pairs = facts.reuse.empty() ? findPairs(facts) : Dims();
  if (!pairs.empty() && hasFewCoordinates(facts, pairs[1]))
    return planPairs(facts, pairs[0], pairs[1], target);
  if (const DimFacts *columns = findChained(facts); columns && facts.sharer)
    return planChain(facts, *columns);
  if (!facts.reuse.empty())
    return planProduct(
        facts, {facts.reuse[0], facts.reuse[1], findSummed(facts)}, target);
  // A product whose columns are reduced in their turn, as distances are to the
  // nearest.
  if (!pairs.empty() && findSummed(facts, pairs[1]).isReduced &&
      findSummed(facts, pairs[1]).name != pairs[1])
    return planProduct(facts, {pairs[0], pairs[1], findSummed(facts, pairs[1])},
                       target);
  return std::nullopt;
}
