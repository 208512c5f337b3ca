// Schedules for a GPU's ordinary cores: neighbouring threads take neighbouring
// 16-byte pieces, each has several loads in flight, and what is needed twice
// stays in registers.

#include "Dealer.h"
#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

constexpr int64_t kLineBytes = 128;

constexpr int64_t kSmallBlock = 128;
constexpr int64_t kBlock = 256;
/// A larger block would leave each thread only 64 registers.
constexpr int64_t kLargeBlock = 512;
constexpr int64_t kLargestCluster = 8;
/// With fewer threads than this, a multiprocessor cannot keep the memory busy.
constexpr int64_t kBusyThreads = 512;

/// What a thread takes at once, in vectors, of a reduction and of a map.
constexpr int64_t kReducedVectors = 4;
constexpr int64_t kMappedVectors = 2;
/// The most 32-bit values that a thread keeps between two passes.
constexpr int64_t kKeptValues = 80;
/// An aligned row has a block to itself, which shorter rows would not fill.
constexpr int64_t kShortestAlignedBytes = 1024;

/// Plans around the dimension that most of the memory is contiguous along.
class Planner {
public:
  /// `main` is the largest access along `inner`.
  Planner(const KernelFacts &facts, const DimFacts &inner,
          const AccessFacts &main, const Target &target);

  Schedule plan();

private:
  Dealer start() const;
  int64_t countRepeats(int64_t vectors) const;
  bool isBusy(int64_t threads) const {
    return threads >= target.multiprocessors * kBusyThreads;
  }
  bool keepsAll(Dealer &dealer) const;
  void shareLoads(Dealer &dealer) const;

  int64_t countRowThreads(const Dealer &empty) const;
  Dealer shareRow(int64_t threads) const;
  std::optional<Dealer> keepRow(int64_t threads) const;
  Dealer streamRow(int64_t threads) const;
  Dealer planRows() const;
  Dealer shareColumns(int64_t ways) const;
  Dealer planColumns() const;
  Dealer planTranspose(const DimFacts &other) const;
  bool hasHeavyColumns() const;
  Dealer planMap() const;

  const KernelFacts &facts;
  const DimFacts &inner;
  const AccessFacts &main;
  const Target &target;
  /// The dimensions that work items differ along, and the other ones of `main`.
  /// In both, the fastest in memory comes first.
  Dims rows, span;
  int64_t vector;
  /// How many neighbouring threads it takes to move whole lines.
  int64_t lanes;
  bool isAligned;
  bool isRevisited = false;
  /// How many reads are about as large as `main`.
  int64_t streams;
};

} // namespace

Planner::Planner(const KernelFacts &facts, const DimFacts &inner,
                 const AccessFacts &main, const Target &target)
    : facts(facts), inner(inner), main(main), target(target) {
  SetVector<StringAttr> order(main.dims.begin(), main.dims.end());
  for (const DimFacts &dim : llvm::reverse(facts.dims))
    if (dim.isRow)
      order.insert(dim.name);
  for (StringAttr dim : order) {
    (facts.get(dim).isRow ? rows : span).push_back(dim);
    isRevisited |= facts.get(dim).isRevisited;
  }
  streams = std::max<int64_t>(
      llvm::count_if(facts.accesses,
                     [&](const AccessFacts &each) {
                       return each.isRead && each.bytes * 4 >= main.bytes;
                     }),
      1);

  int64_t widest = kVectorBytes / inner.elementBytes;
  vector = main.hasWindow ? 1 : inner.getVectorWidth(kVectorBytes);
  // An atomic moves one element, so only neighbouring threads fill a sector.
  bool isAtomic =
      llvm::any_of(KernelOp(facts.kernel).getOps<WriteOp>(),
                   [](WriteOp write) { return write.getAtomicAttr(); });
  vector = isAtomic ? 1 : vector;
  isAligned = !isAtomic && vector * 2 < widest && main.hasWholeRows &&
              inner.size >= kShortestAlignedBytes / inner.elementBytes &&
              llvm::count(span, inner.name) == std::ssize(span) &&
              facts.count(main.dims) == facts.count(order.getArrayRef());
  if (isAligned)
    vector = widest;
  lanes = std::min(kLineBytes / (vector * inner.elementBytes), kWarp);
  // Small columns take only as long as one block waits, so more blocks each
  // take a sector.
  constexpr int64_t kSectorBytes = 32;
  constexpr double kSmallBytes = 4 << 20;
  while (inner.isRow && !span.empty() && main.bytes <= kSmallBytes &&
         lanes * vector * inner.elementBytes > kSectorBytes &&
         2 * facts.count(rows) <
             static_cast<double>(lanes * vector * target.multiprocessors))
    lanes /= 2;
}

Dealer Planner::start() const {
  Dealer dealer(facts);
  dealer.setVector(inner.name, vector);
  if (isAligned)
    dealer.align(inner.name);
  return dealer;
}

/// Narrow loads need to be more, to keep as many bytes in flight.
int64_t Planner::countRepeats(int64_t vectors) const {
  return vectors *
         std::min<int64_t>(kVectorBytes / (vector * inner.elementBytes), 4);
}

/// Gives the threads all that is left of the span, if their registers hold it.
bool Planner::keepsAll(Dealer &dealer) const {
  int64_t repeats = dealer.countTiles(span);
  int64_t words = llvm::divideCeilSigned(inner.elementBytes, 4) * streams;
  if (repeats * dealer.countElements(main.dims) * words > kKeptValues ||
      llvm::any_of(span,
                   [&](StringAttr dim) { return facts.get(dim).isDynamic; }))
    return false;
  dealer.addRepeats(span, repeats);
  return true;
}

/// Lets a few rows that each combine `main` with an operand of their own use
/// one load of it.
void Planner::shareLoads(Dealer &dealer) const {
  constexpr int64_t kMostTerms = 128;
  auto hasOperand = [&](StringAttr dim) {
    return llvm::any_of(facts.accesses, [&](const AccessFacts &each) {
      return each.isRead && llvm::is_contained(each.dims, dim) &&
             llvm::is_contained(each.dims, span.front());
    });
  };
  for (StringAttr dim : rows)
    if (!llvm::is_contained(main.dims, dim) && hasOperand(dim))
      dealer.addRepeats(dim, kMostTerms / dealer.countElements(span) /
                                 dealer.countElements(rows));
}

//===----------------------------------------------------------------------===//
// Contiguous reductions
//===----------------------------------------------------------------------===//

/// Enough for a few vectors each, and more where the rows are few.
int64_t Planner::countRowThreads(const Dealer &empty) const {
  constexpr int64_t kWidest = kBlock * kLargestCluster;
  auto vectors =
      static_cast<int64_t>(llvm::PowerOf2Ceil(empty.countTiles(span)));
  int64_t useful = vectors / countRepeats(kReducedVectors);
  int64_t count = empty.countTiles(rows);
  // Long rows that even clusters are too few for are better split.
  bool takesCluster =
      isRevisited || useful <= kWidest || isBusy(count * kWidest);
  int64_t most = takesCluster ? std::clamp(useful, kBlock, kWidest) : kBlock;
  // Where rows abound, small blocks lose less at the barriers in their loops.
  bool isSmall = !isRevisited && isBusy(count * kSmallBlock / 4);
  int64_t threads = std::clamp(useful, isAligned ? kWarp : lanes,
                               isSmall ? kSmallBlock : kBlock);
  while (threads < std::min(most, vectors) && !isBusy(count * threads))
    threads *= 2;
  return threads;
}

/// Beyond a block's worth, the threads are a cluster's if they can be.
Dealer Planner::shareRow(int64_t threads) const {
  Dealer dealer = start();
  if (threads > kBlock && target.hasClusters &&
      dealer.countTiles(inner.name) >= threads &&
      threads <= kLargeBlock * kLargestCluster) {
    dealer.addThreads(inner.name, threads, threads);
    dealer.schedule.cluster = std::min(threads / kSmallBlock, kLargestCluster);
    return dealer;
  }
  threads = std::min(threads, kLargeBlock);
  dealer.addThreads(inner.name, threads, span.size() > 1 ? lanes : threads);
  // The rest of a line may belong to neighbouring rows, as channels' groups do.
  if (span.size() > 1 && facts.get(main.dims[1]).isRow)
    dealer.addThreads(main.dims[1], lanes / dealer.countThreads());
  dealer.fillThreads(ArrayRef(span).drop_front(), threads);
  return dealer;
}

/// The fewest threads, from `threads` up, whose registers hold a row.
std::optional<Dealer> Planner::keepRow(int64_t threads) const {
  for (; threads <= kLargeBlock * kLargestCluster; threads *= 2)
    if (Dealer dealer = shareRow(threads); keepsAll(dealer))
      return dealer;
  return std::nullopt;
}

Dealer Planner::streamRow(int64_t threads) const {
  Dealer dealer = shareRow(threads);
  dealer.addRepeats(span, countRepeats(kReducedVectors));
  shareLoads(dealer);
  return dealer;
}

Dealer Planner::planRows() const {
  Dealer empty = start();
  int64_t repeats = countRepeats(kReducedVectors);
  int64_t threads = countRowThreads(empty);
  std::optional<Dealer> kept = isRevisited ? keepRow(threads) : std::nullopt;
  Dealer dealer = kept ? *kept : streamRow(threads);
  if (isAligned || dealer.countThreads() > kSmallBlock)
    return dealer;
  // Short rows share a warp, and the shortest a thread.
  dealer.fillThreads(rows, kSmallBlock);
  if (isBusy(dealer.countTiles(rows) * kSmallBlock / repeats))
    dealer.addRepeats(rows, countRepeats(kMappedVectors) * vector /
                                dealer.countElements(span) /
                                dealer.countElements(rows));
  return dealer;
}

//===----------------------------------------------------------------------===//
// Contiguous outputs
//===----------------------------------------------------------------------===//

/// `ways` threads share each column.
Dealer Planner::shareColumns(int64_t ways) const {
  Dealer dealer = start();
  int64_t across = std::min(std::max(kBlock / ways, lanes), kLargeBlock / ways);
  dealer.addThreads(inner.name, across, lanes);
  dealer.fillThreads(span, dealer.countThreads() * ways);
  dealer.fillThreads(ArrayRef(rows).drop_front(), kBlock);
  return dealer;
}

Dealer Planner::planColumns() const {
  /// A short window, such as 3 by 3, is loaded all at once.
  constexpr int64_t kWholeWindow = 9;
  Dealer empty = start();
  int64_t length = empty.countTiles(span), ways = 1;
  // A state of several parts takes registers as several reads do.
  int64_t parts = streams;
  for (Operation *reduction : facts.reductions)
    parts = std::max<int64_t>(parts, reduction->getNumResults());
  int64_t repeats = countRepeats(2 * kReducedVectors) /
                    llvm::bit_floor(std::min<uint64_t>(parts, 4));
  while (ways * lanes < kBlock && ways * 2 * kReducedVectors <= length &&
         !isBusy(empty.countTiles(rows) * ways / 2))
    ways *= 2;

  for (int64_t more = ways; isRevisited && more * lanes <= 2 * kLargeBlock;
       more *= 2)
    if (Dealer dealer = shareColumns(more); keepsAll(dealer))
      return dealer;
  Dealer dealer = shareColumns(ways);
  dealer.addRepeats(span, length <= kWholeWindow ? length : repeats);
  shareLoads(dealer);
  if (isBusy(dealer.countTiles(rows) * kBlock / repeats))
    dealer.addRepeats(rows, countRepeats(kMappedVectors) * vector /
                                dealer.countElements(span) /
                                dealer.countElements(rows));
  return dealer;
}

/// Each thread turns a small square in its registers, and each warp moves whole
/// sectors on both sides, so nothing goes through shared memory.
Dealer Planner::planTranspose(const DimFacts &other) const {
  constexpr int64_t kLeastSide = 4, kLanes = 8;
  Dealer dealer(facts);
  for (auto [dim, threads] :
       {std::pair(&inner, kLanes), std::pair(&other, kSmallBlock / kLanes)}) {
    int64_t width = std::min<int64_t>(dim->getVectorWidth(kVectorBytes), 8);
    dealer.setVector(dim->name, width);
    dealer.addThreads(dim->name, threads, threads);
    dealer.addRepeats(dim->name, kLeastSide / width);
  }
  dealer.fillThreads(rows, kSmallBlock);
  return dealer;
}

/// Whether what all rows share outweighs a row, as a batch norm's four
/// parameters do, and so is better loaded once for several.
bool Planner::hasHeavyColumns() const {
  int64_t bytes = 0;
  for (const AccessFacts &access : facts.accesses)
    if (access.contiguous == inner.name &&
        access.dims.size() < main.dims.size())
      bytes += access.elementBytes;
  return bytes > 2 * main.elementBytes;
}

/// Many small blocks beat fewer that each take more.
Dealer Planner::planMap() const {
  Dealer dealer = start();
  int64_t repeats =
      countRepeats(std::max<int64_t>(kMappedVectors / streams, 1));
  if (isAligned) {
    dealer.addThreads(inner.name, kSmallBlock, 2 * kWarp);
    // A short row is better whole than cut in two.
    int64_t tiles = dealer.countTiles(inner.name);
    dealer.addRepeats(inner.name, tiles <= kReducedVectors ? tiles : repeats);
    return dealer;
  }
  dealer.addThreads(inner.name, kSmallBlock, lanes);
  dealer.fillThreads(rows, kSmallBlock);
  if (!isBusy(dealer.countTiles(rows) * kSmallBlock / (8 * repeats)))
    return dealer;
  if (hasHeavyColumns())
    dealer.addRepeats(ArrayRef(rows).drop_front(), kReducedVectors);
  else
    dealer.addRepeats(rows, repeats);
  return dealer;
}

Schedule Planner::plan() {
  if (!inner.isRow)
    return planRows().schedule;
  if (!span.empty())
    return planColumns().schedule;
  for (const DimFacts &other : facts.dims)
    if (&other != &inner && other.isRow &&
        other.contiguousBytes >= inner.contiguousBytes / 4)
      return planTranspose(other).schedule;
  return planMap().schedule;
}

Schedule mlir::kgen::chooseThreadSchedule(const KernelFacts &facts,
                                          const Target &target) {
  if (std::optional<Schedule> product = chooseProductSchedule(facts, target))
    return *product;
  if (std::optional<Schedule> carry = chooseCarrySchedule(facts))
    return *carry;
  if (std::optional<Schedule> halo = chooseHaloSchedule(facts, target))
    return *halo;
  const DimFacts *inner = facts.getInnermost();
  if (!inner)
    return {};
  // A kernel may be contiguous along nothing, as a sum of indices is.
  AccessFacts none{.dims = {inner->name}};
  const AccessFacts *main = facts.getLargestAccess(inner->name);
  return Planner(facts, *inner, main ? *main : none, target).plan();
}
