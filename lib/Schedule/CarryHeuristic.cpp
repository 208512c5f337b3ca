// Kernels that write a matrix and reduce its columns. A block walks down some
// rows, and each thread keeps the same few columns all the way.

#include "Dealer.h"
#include "Heuristics.h"

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kWarp = 32, kBlock = 128, kLargeBlock = 512;
/// What a thread has in flight of each input.
constexpr int64_t kVectors = 4;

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
    dealer.addThreads(
        inner.name, kLargeBlock,
        std::min(dealer.countTiles(inner.name) / kVectors + 1, kLargeBlock));
    dealer.addRepeats(inner.name, dealer.countTiles(inner.name));
  }
  dealer.fillThreads(carried, kBlock);
  dealer.addRepeats(carried, kVectors * (kVectorBytes / inner.elementBytes) /
                                 dealer.countElements(inner.name));
  return dealer.schedule;
}
