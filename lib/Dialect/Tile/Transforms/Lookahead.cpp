#include "Lookahead.h"

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "Recompute.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The registers that a thread's share of a tile fills.
static int64_t countWords(Value tile) {
  return getLayout(tile.getType()).countRegisters() *
         getElementTypeOrSelf(tile).getIntOrFloatBitWidth() / 32;
}

static SmallVector<Value> loadFor(ImplicitLocOpBuilder &builder,
                                  ArrayRef<Value> loads, scf::ForOp items,
                                  Value item) {
  IRMapping indices;
  indices.map(items.getInductionVar(), item);
  return llvm::map_to_vector(loads, [&](Value load) {
    return Recomputer(builder, getLayout(load.getType()), indices).get(load);
  });
}

void tile::loadAhead(scf::ForOp items, MmaOp mma, int64_t registers) {
  /// What a thread needs for addresses and an epilogue.
  constexpr int64_t kSpareRegisters = 32;
  std::optional<SetVector<Operation *>> slice = getCheapSlice(mma.getLhs());
  if (!slice || mma->getParentOp() != items)
    return;
  SmallVector<Value> loads;
  int64_t needed = countWords(mma.getResult()) + kSpareRegisters;
  for (Operation *op : *slice) {
    if (auto load = dyn_cast<LoadOp>(op);
        load && getTileDims(load.getType()).size() == 2) {
      loads.push_back(load);
      needed += countWords(load);
    }
  }
  if (loads.empty() || needed > registers)
    return;

  ImplicitLocOpBuilder builder(mma.getLoc(), items);
  SmallVector<Value> first =
      loadFor(builder, loads, items, items.getLowerBound());
  bool hasRoom = needed + countWords(mma.getLhs()) <= registers;
  // Loads between a wgmma and its wait make ptxas serialise the products.
  Operation *wait = mma->getNextNode();
  if (hasRoom)
    builder.setInsertionPoint(mma);
  else
    builder.setInsertionPointAfter(isa<MmaWaitOp>(wait) ? wait : mma);
  // The last item loads its own again, since bounds were proven only for items.
  Integer next = (Integer(builder, items.getInductionVar()) + 1)
                     .min(Integer(builder, items.getUpperBound()) - 1);
  SmallVector<Value> ahead = loadFor(builder, loads, items, next);

  IRRewriter rewriter(builder);
  (void)items.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
        for (auto [load, value] : llvm::zip(loads, carried))
          load.replaceAllUsesWith(value);
        return ahead;
      });
}
