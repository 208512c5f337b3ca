#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_PROVEBOUNDSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

template <typename AccessOp>
static void prove(const RangeAnalysis &ranges, AccessOp op) {
  SmallVector<bool> proven;
  for (auto [subscript, size] :
       llvm::zip(op.getSubscripts(), op.getMemory().getType().getShape()))
    proven.push_back(!ShapedType::isDynamic(size) &&
                     ranges.isWithin(subscript, 0, size - 1));
  op.setInBounds(proven);
}

namespace {
struct ProveBounds : tile::impl::ProveBoundsPassBase<ProveBounds> {
  void runOnOperation() override {
    RangeAnalysis ranges(getOperation());
    SmallVector<Operation *> divisions;
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        prove(ranges, load);
      else if (auto store = dyn_cast<StoreOp>(op))
        prove(ranges, store);
      else if (isa<FloorDivOp, ModOp>(op) &&
               ranges.isWithin(op->getOperand(0), 0, INT64_MAX) &&
               ranges.isWithin(op->getOperand(1), 1, INT64_MAX))
        divisions.push_back(op);
    });

    for (Operation *op : divisions) {
      IRRewriter rewriter(op);
      if (isa<FloorDivOp>(op))
        rewriter.replaceOpWithNewOp<arith::DivUIOp>(op, op->getOperands());
      else
        rewriter.replaceOpWithNewOp<arith::RemUIOp>(op, op->getOperands());
    }
  }
};
} // namespace
