// On the CPU a tile is a few SIMD registers.

#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

Schedule mlir::kgen::chooseCpuSchedule(const KernelFacts &facts,
                                       const Target &target) {
  constexpr int64_t kLanes = 8;
  constexpr int64_t kBlocksPerCore = 4;
  Schedule schedule;
  auto choose = [&](const DimFacts &dim, int64_t size) {
    schedule.tile.try_emplace(
        dim.name, std::min<int64_t>(size, llvm::PowerOf2Ceil(dim.size)));
  };
  if (const DimFacts *innermost = facts.getInnermost())
    choose(*innermost,
           facts.reuse.empty() || innermost->isRow ? 2 * kLanes : kLanes);
  for (auto [dim, size] : llvm::zip(facts.reuse, ArrayRef<int64_t>{4, 2}))
    choose(facts.get(dim), size);
  schedule.work = {.blocks = target.multiprocessors * kBlocksPerCore};
  return schedule;
}
