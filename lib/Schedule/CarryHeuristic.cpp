// Kernels that write a matrix and reduce its columns. A block walks down some
// rows, and each thread keeps the same few columns all the way.

#include "Dealer.h"
#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kCarryBlock = 128, kLargeCarryBlock = 512;
/// What a thread has in flight of each input.
constexpr int64_t kVectors = 2;

Dims mlir::kgen::findCarried(const KernelFacts &facts) {
  Dims carried;
  const DimFacts *inner = facts.getInnermost();
  for (const DimFacts &dim : llvm::reverse(facts.dims))
    if (dim.isOutput && dim.isReduced && !dim.isRevisited && &dim != inner &&
        dim.size > 1 && facts.contractions.empty() && facts.reuse.empty())
      carried.push_back(dim.name);
  return carried;
}

std::optional<Schedule>
mlir::kgen::chooseCarrySchedule(const KernelFacts &facts) {
  Dims carried = findCarried(facts);
  if (carried.empty())
    return std::nullopt;
  const DimFacts &inner = *facts.getInnermost();
  Dealer dealer(facts);
  dealer.setVector(inner.name, inner.getVectorWidth(kVectorBytes));
  if (inner.isRow) {
    dealer.addThreads(inner.name, kWarp);
  } else {
    int64_t vectors = dealer.countTiles(inner.name);
    int64_t most = llvm::bit_floor<uint64_t>(
        std::max<int64_t>(vectors / kVectors, std::min(vectors, kWarp)));
    dealer.addThreads(inner.name, std::min(most, kLargeCarryBlock), most / 2);
    dealer.addRepeats(inner.name, vectors);
  }
  dealer.fillThreads(carried, kCarryBlock);
  dealer.addRepeats(carried, kVectors * (inner.isRow ? 2 : 1) *
                                 (kVectorBytes / inner.elementBytes) /
                                 dealer.countElements(inner.name));
  return dealer.schedule;
}
