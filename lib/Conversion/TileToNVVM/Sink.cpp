// Tile ops are emitted a whole tile at a time, which keeps every intermediate
// of an epilogue alive at once. In order of need, few are.

#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;

/// Work that comes before one of these was put there to overlap a wait.
static bool isFixedPoint(Operation *op) {
  return isa<LLVM::InlineAsmOp, NVVM::MBarrierTryWaitParityOp,
             NVVM::WgmmaWaitGroupSyncOp>(op);
}

/// Moves the waiting ops that `user` needs, operands first, to just before
/// `anchor`.
static void placeOperands(Operation *user, Operation *anchor,
                          DenseSet<Operation *> &waiting) {
  user->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands()) {
      Operation *op = operand.getDefiningOp();
      if (!op || !waiting.erase(op))
        continue;
      placeOperands(op, anchor, waiting);
      op->moveBefore(anchor);
    }
  });
}

void tile::sinkToFirstUse(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        sinkToFirstUse(nested);
    if (isOpTriviallyDead(&op))
      op.erase();
  }

  DenseSet<Operation *> waiting;
  SmallVector<Operation *> sinceFixedPoint;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() > 0 && isMemoryEffectFree(&op)) {
      waiting.insert(&op);
      sinceFixedPoint.push_back(&op);
      continue;
    }
    placeOperands(&op, &op, waiting);
    if (!isFixedPoint(&op))
      continue;
    for (Operation *early : std::exchange(sinceFixedPoint, {}))
      if (waiting.erase(early))
        early->moveBefore(&op);
  }
}
