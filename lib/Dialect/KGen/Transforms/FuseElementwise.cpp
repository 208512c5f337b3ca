#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Each fusion copies both bodies, so long ones would take quadratic time.
constexpr unsigned kMaxBodyOps = 32;

static bool hasRoom(Operation *op) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  return generic && llvm::hasNItemsOrLess(*generic.getBody(), kMaxBodyOps);
}

/// Fusing across a broadcast would repeat work, and a reduction's body must
/// stay a bare merge.
static bool shouldFuse(OpOperand *operand) {
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  return consumer && consumer.getNumReductionLoops() == 0 &&
         hasRoom(consumer) && hasRoom(operand->get().getDefiningOp()) &&
         llvm::all_equal(operand->get().getUsers()) &&
         getDims(operand->get()) == getDims(consumer.getResult(0));
}

namespace {
struct FuseElementwise
    : mlir::kgen::impl::FuseElementwisePassBase<FuseElementwise> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    linalg::populateElementwiseOpsFusionPatterns(patterns, shouldFuse);
    // Every intermediate state is valid, so convergence does not matter.
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  }
};
} // namespace
