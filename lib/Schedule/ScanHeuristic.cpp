// A block walks the scanned dimension with a carry, so only the other
// dimensions fill the GPU. The fewer blocks those give, the more each must load
// in one step.

#include "Dealer.h"
#include "Heuristics.h"
#include "KGen/Dialect/KGen/IR/ScanOps.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kBlockThreads = 256;
constexpr int64_t kMaxBlockThreads = 512;
/// More scans than this would overflow shared memory in the largest block.
constexpr unsigned kFewScans = 4;
/// What a thread holds of a tile: enough to keep its loads in flight, and to
/// make shuffles rare beside plain merges.
constexpr int64_t kElements = 16;
/// Threads side by side whose vectors make up a 128-byte line.
constexpr int64_t kLineThreads = 8;
/// Columns enough for a multiprocessor to run two blocks of two such lines.
constexpr double kManyColumns = 128;

/// Gives `dim` up to `most` threads that each take up to `repeats` vectors, and
/// returns how many it could use.
static int64_t spread(Schedule &schedule, const DimFacts &dim, int64_t most,
                      int64_t repeats, int64_t vector) {
  int64_t vectors = llvm::divideCeilSigned(dim.size, vector);
  auto cover = [&](int64_t each) {
    return static_cast<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeilSigned(vectors, each)));
  };
  // A warp comes before any repeats, since its loads are adjacent.
  int64_t threads =
      std::min(most, std::max(cover(repeats), std::min(cover(1), kWarp)));
  repeats = std::min(repeats, llvm::divideCeilSigned(vectors, threads));
  schedule.threads[dim.name] = threads;
  schedule.vectors[dim.name] = vector;
  schedule.tile[dim.name] = threads * repeats * vector;
  return threads;
}

/// The threads that share a contiguous line, if a multiprocessor has `lines`.
static int64_t countLineThreads(KernelOp kernel, double lines) {
  constexpr double kBusyWarps = 16;
  auto scans = kernel.getOps<ScanOp>();
  // Every thread merges all the warps' totals, which takes nearly half the time
  // of a scan with a costly merge, such as logsumexp's.
  if (lines >= kBusyWarps && llvm::any_of(scans, [](ScanOp scan) {
        return scan.getInputs().size() > 1;
      }))
    return kWarp;
  return lines < 1 && llvm::hasNItemsOrLess(scans, kFewScans) ? kMaxBlockThreads
                                                              : kBlockThreads;
}

/// Threads take whole lines, and each loads many steps ahead, since nothing
/// else hides the wait for memory.
static Schedule chooseSerialSchedule(const KernelFacts &facts,
                                     const DimFacts &scanned, double lines) {
  int64_t ahead = lines < 2 * kWarp + 1 ? 64 : 32;
  Schedule schedule;
  const DimFacts &inner = *facts.getInnermost();
  int64_t vector = inner.getVectorWidth(kVectorBytes), threads = 1;
  int64_t most = lines < 2 * kBlockThreads ? kWarp : 2 * kWarp;
  if (&inner != &scanned) {
    while (vector > 1 && lines < static_cast<double>(vector * kBlockThreads))
      vector /= 2;
    threads = spread(schedule, inner, most, 1, vector);
  }
  spread(schedule, scanned, 1, ahead / vector, &inner == &scanned ? vector : 1);
  for (const DimFacts &dim : llvm::reverse(facts.dims))
    if (dim.isRow && !schedule.threads.contains(dim.name) && threads < most)
      threads *= spread(schedule, dim, most / threads, 1, 1);
  return schedule;
}

Schedule mlir::kgen::chooseScanSchedule(const KernelFacts &facts,
                                        const DimFacts &scanned,
                                        const Target &target) {
  Schedule schedule;
  const DimFacts *inner = facts.getInnermost();
  if (!inner)
    return schedule;
  double lines = 1;
  for (const DimFacts &dim : facts.dims)
    lines *= dim.isRow ? static_cast<double>(dim.size) : 1;
  auto multiprocessors = static_cast<double>(target.multiprocessors);
  if (llvm::any_of(KernelOp(facts.kernel).getOps<ScanOp>(),
                   [](ScanOp scan) { return scan.getSerial(); }))
    return chooseSerialSchedule(facts, scanned, lines / multiprocessors);
  int64_t vector = inner->getVectorWidth(kVectorBytes);
  // Even unaligned, neighbours are better merged in a thread than by shuffles.
  if (inner == &scanned)
    vector = std::max<int64_t>(vector, 4);
  int64_t repeats = std::max<int64_t>(kElements / vector, 1);

  int64_t threads = 1;
  if (inner == &scanned) {
    threads = spread(schedule, scanned,
                     countLineThreads(facts.kernel, lines / multiprocessors),
                     repeats, vector);
  } else if (!inner->isRow) {
    threads = spread(schedule, *inner, kBlockThreads, repeats, vector);
  } else if (lines >= multiprocessors *
                          static_cast<double>(2 * kBlockThreads * vector)) {
    // Each thread can have columns of its own.
    threads = spread(schedule, *inner, kBlockThreads / 2, 1, vector);
    spread(schedule, scanned, 1, 2 * repeats, 1);
  } else {
    // Every column is merged between threads, so each takes few, and takes
    // consecutive steps of them.
    vector = std::min<int64_t>(vector, 4);
    bool hasMany = lines >= multiprocessors * kManyColumns;
    threads =
        spread(schedule, *inner, kLineThreads * (hasMany ? 2 : 1), 1, vector);
    threads *=
        spread(schedule, scanned, kBlockThreads / (hasMany ? 2 : 1) / threads,
               1, 2 * kElements / vector);
  }
  for (const DimFacts &dim : llvm::reverse(facts.dims))
    if (dim.isRow && !schedule.threads.contains(dim.name) &&
        threads < kBlockThreads / 2)
      threads *= spread(schedule, dim, kBlockThreads / 2 / threads, 1, 1);
  return schedule;
}
