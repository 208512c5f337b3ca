// The heuristics size tiles for a kernel's main values. A value with more
// dimensions than those, or many reductions, can outgrow what a block has.

#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

/// The most elements of one value that a GPU's thread, or a core, may hold.
constexpr int64_t kThreadElements = 256;
constexpr int64_t kCoreElements = 4096;

static int64_t getSize(const NamedSizes &sizes, StringAttr dim) {
  return std::max<int64_t>(sizes.lookup(dim), 1);
}

/// How many elements along `dim` each thread holds.
static int64_t getShare(const Schedule &schedule, StringAttr dim) {
  return getSize(schedule.tile, dim) / getSize(schedule.threads, dim);
}

static int64_t countHeld(const Schedule &schedule, ArrayRef<StringAttr> dims) {
  int64_t count = 1;
  for (StringAttr dim : dims)
    count *= getShare(schedule, dim);
  return count;
}

/// Halves a thread's largest share, giving up repeats before vectors.
static void shrink(Schedule &schedule, ArrayRef<StringAttr> dims) {
  StringAttr dim = *llvm::max_element(dims, [&](StringAttr a, StringAttr b) {
    return getShare(schedule, a) < getShare(schedule, b);
  });
  int64_t vector = getSize(schedule.vectors, dim);
  int64_t repeats = getShare(schedule, dim) / vector;
  if (repeats > 1) {
    repeats = llvm::divideCeilSigned(repeats, 2);
  } else {
    schedule.vectors[dim] = vector /= 2;
    schedule.align.erase(dim);
  }
  schedule.tile[dim] = repeats * vector * getSize(schedule.threads, dim);
}

/// The shared memory that the warps need at most to merge a reduction's states.
static int64_t countSharedBytes(const Schedule &schedule,
                                Operation *reduction) {
  if (llvm::all_of(getReducedDims(reduction), [&](StringAttr dim) {
        return getSize(schedule.threads, dim) == 1;
      }))
    return 0;
  int64_t bytes = 0;
  for (Value state : reduction->getResults())
    bytes += countHeld(schedule, getDims(state)) *
             llvm::divideCeilSigned(
                 getElementTypeOrSelf(state).getIntOrFloatBitWidth(), 8);
  for (int64_t threads : llvm::make_second_range(schedule.threads))
    bytes *= threads;
  return bytes / schedule.cluster;
}

static void fitSharedMemory(Schedule &schedule, const KernelFacts &facts,
                            int64_t limit) {
  while (true) {
    int64_t bytes = 0;
    Dims largest;
    for (Operation *reduction : facts.reductions) {
      int64_t own = countSharedBytes(schedule, reduction);
      ArrayRef<StringAttr> dims = getDims(reduction->getResult(0));
      bytes += own;
      if (own > 0 && countHeld(schedule, dims) > countHeld(schedule, largest))
        largest.assign(dims);
    }
    if (bytes <= limit || largest.empty())
      return;
    shrink(schedule, largest);
  }
}

/// Takes each read along the staged dimension for an operand of the widest
/// type.
static bool fitsStages(const Schedule &schedule, const KernelFacts &facts,
                       const Target &target) {
  auto [dim, depth] = *schedule.stage;
  int64_t bytes = 0;
  for (Operation *reduction : facts.reductions)
    bytes += countSharedBytes(schedule, reduction);
  for (const AccessFacts &access : facts.accesses) {
    int64_t elements = llvm::is_contained(access.dims, dim) ? depth : 0;
    for (StringAttr other : access.dims)
      elements *= other == dim ? 1 : getSize(schedule.tile, other);
    bytes += 2 * elements * static_cast<int64_t>(sizeof(double));
  }
  int64_t tile = getSize(schedule.tile, dim);
  return tile > 1 && depth % tile == 0 && bytes <= target.sharedBytes;
}

void mlir::kgen::fitBudgets(Schedule &schedule, const KernelFacts &facts,
                            const Target &target) {
  KernelOp kernel = facts.kernel;
  KernelBuilder builder(kernel);
  int64_t most = target.isGpu ? kThreadElements : kCoreElements;
  for (Operation &op : kernel.getOps())
    for (Dims dims = builder.unite(op.getOperands());
         countHeld(schedule, dims) > most;)
      shrink(schedule, dims);
  fitSharedMemory(schedule, facts, target.sharedBytes);
  if (schedule.stage && !fitsStages(schedule, facts, target))
    schedule.stage.reset();
}
