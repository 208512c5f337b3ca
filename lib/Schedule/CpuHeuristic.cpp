// On the CPU a tile is a few SIMD registers. The sizes suit sixteen registers
// of eight floats; LLVM splits or joins vectors for other machines.

#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kLanes = 8;
constexpr int64_t kBlocksPerCore = 4;

/// How many reads would have to gather a vector along `dim`.
static int64_t countGathers(KernelOp kernel, StringAttr dim) {
  return llvm::count_if(kernel.getOps<ReadOp>(), [&](ReadOp read) {
    return hasDim(read, dim) &&
           getContiguousDim(read.getSource(), read.getSubscripts()) != dim;
  });
}

/// Whether reads follow each other in a long chain, as in a binary search.
/// Vectors would only unroll that, lane by lane.
static bool isSearch(KernelOp kernel) {
  constexpr int kLongChain = 6;
  DenseMap<Operation *, int> chains;
  return llvm::any_of(kernel.getOps(), [&](Operation &op) {
    int chain = 0;
    for (Value operand : op.getOperands())
      chain = std::max(chain, chains.lookup(operand.getDefiningOp()));
    return (chains[&op] = chain + isa<ReadOp>(op)) >= kLongChain;
  });
}

/// Whether some op works along both dimensions.
static bool meet(KernelOp kernel, StringAttr a, StringAttr b) {
  return llvm::any_of(kernel.getOps(), [&](Operation &op) {
    auto has = [&](StringAttr dim) {
      return llvm::any_of(op.getOperands(),
                          [&](Value each) { return hasDim(each, dim); });
    };
    return has(a) && has(b);
  });
}

/// The dimensions to make vectors along, best first, of which no op has two.
static SmallVector<DimFacts> chooseVectorDims(const KernelFacts &facts) {
  SmallVector<DimFacts> candidates = facts.dims, chosen;
  auto getCost = [&](const DimFacts &dim) {
    return std::tuple(dim.size < kLanes / 2,
                      countGathers(facts.kernel, dim.name),
                      -dim.contiguousBytes, dim.name.getValue());
  };
  llvm::erase_if(candidates,
                 [](const DimFacts &dim) { return dim.contiguousBytes == 0; });
  llvm::sort(candidates, [&](const DimFacts &a, const DimFacts &b) {
    return getCost(a) < getCost(b);
  });
  for (const DimFacts &dim : candidates)
    if (llvm::none_of(chosen, [&](const DimFacts &other) {
          return meet(facts.kernel, dim.name, other.name);
        }))
      chosen.push_back(dim);
  return chosen;
}

/// Whether each tile along `dim` repeats a reduction that lacks it, as the
/// columns of attention's output repeat its scores.
static bool repeatsReductions(const KernelFacts &facts, const DimFacts &dim) {
  return dim.isOutput && !dim.isRow &&
         llvm::any_of(facts.reductions, [&](Operation *reduction) {
           return hasDim(reduction->getResult(0), dim.name);
         });
}

static void setTile(Schedule &schedule, const DimFacts &dim, int64_t size) {
  schedule.tile[dim.name] =
      std::min<int64_t>(size, llvm::PowerOf2Ceil(dim.size));
}

/// A block of a matrix product, with all the accumulators that leave registers
/// for the operands. Its vectors run along the sum, or along one side.
static void tileProduct(Schedule &schedule, const KernelFacts &facts,
                        const DimFacts &vector) {
  const DimFacts &rows = facts.get(facts.reuse[0]);
  const DimFacts &columns = facts.get(facts.reuse[1]);
  // Several products, as in a gated unit, share the twelve accumulators.
  auto share = [&](int64_t count) {
    return std::max<int64_t>(count / std::ssize(facts.reductions), 1);
  };
  if (vector.name == rows.name || vector.name == columns.name) {
    setTile(schedule, vector.name == rows.name ? columns : rows, 6);
    setTile(schedule, vector, share(2) * kLanes);
  } else {
    setTile(schedule, rows, 3);
    setTile(schedule, columns, share(4));
    setTile(schedule, vector, kLanes);
  }
  // Each block then meets a tile of columns several times while it is cached.
  schedule.work->along = rows.name;
  schedule.work->band = 8 * schedule.work->blocks;
}

Schedule mlir::kgen::chooseCpuSchedule(const KernelFacts &facts,
                                       const Target &target) {
  Schedule schedule;
  schedule.work = {.blocks = target.multiprocessors * kBlocksPerCore};
  SmallVector<DimFacts> vectors = chooseVectorDims(facts);
  if (vectors.empty() || isSearch(facts.kernel))
    return schedule;
  if (!facts.reuse.empty() && llvm::none_of(facts.dims, [&](const auto &dim) {
        return repeatsReductions(facts, dim);
      })) {
    tileProduct(schedule, facts, vectors.front());
    return schedule;
  }
  // A running maximum makes lanes meet in every step, so its steps are long.
  bool isOnline = !KernelOp(facts.kernel).getOps<CentreOp>().empty();
  for (const DimFacts &dim : vectors)
    setTile(schedule, dim,
            (isOnline || repeatsReductions(facts, dim) ? 8 : 2) * kLanes);

  // Neighbouring work items go to different cores, so where there are rows
  // enough, each item is a whole one.
  const DimFacts &inner = vectors.front();
  int64_t rows = 1;
  for (const DimFacts &dim : facts.dims)
    if (dim.isRow && dim.name != inner.name)
      rows = std::min(rows * std::min(dim.size, schedule.work->blocks),
                      schedule.work->blocks);
  if (inner.isRow && rows == schedule.work->blocks)
    schedule.serial.push_back(inner.name);
  return schedule;
}
