#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_PROVEBOUNDSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static bool isWithin(DataFlowSolver &solver, Value value, int64_t lowest,
                     int64_t highest) {
  const auto *state =
      solver.lookupState<dataflow::IntegerValueRangeLattice>(value);
  if (!state || state->getValue().isUninitialized())
    return false;
  const ConstantIntRanges &range = state->getValue().getValue();
  return range.smin().sge(lowest) && range.smax().sle(highest);
}

template <typename AccessOp>
static void prove(DataFlowSolver &solver, AccessOp op) {
  SmallVector<bool> proven;
  for (auto [subscript, size] :
       llvm::zip(op.getSubscripts(), op.getMemory().getType().getShape()))
    proven.push_back(!ShapedType::isDynamic(size) &&
                     isWithin(solver, subscript, 0, size - 1));
  op.setInBounds(proven);
}

namespace {
struct ProveBounds : tile::impl::ProveBoundsPassBase<ProveBounds> {
  void runOnOperation() override {
    DataFlowSolver solver;
    dataflow::loadBaselineAnalyses(solver);
    solver.load<dataflow::IntegerRangeAnalysis>();
    if (failed(solver.initializeAndRun(getOperation())))
      return signalPassFailure();

    SmallVector<Operation *> divisions;
    getOperation().walk([&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        prove(solver, load);
      else if (auto store = dyn_cast<StoreOp>(op))
        prove(solver, store);
      else if (isa<FloorDivOp, ModOp>(op) &&
               isWithin(solver, op->getOperand(0), 0, INT64_MAX) &&
               isWithin(solver, op->getOperand(1), 1, INT64_MAX))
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
