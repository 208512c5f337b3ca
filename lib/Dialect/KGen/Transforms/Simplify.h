// The clean-up that the passes on whole definitions share.

#ifndef KGEN_LIB_DIALECT_KGEN_TRANSFORMS_SIMPLIFY_H
#define KGEN_LIB_DIALECT_KGEN_TRANSFORMS_SIMPLIFY_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::kgen {

/// Folds, erases dead ops and merges equal ones. Unlike canonicalisation, it
/// brings in no new kinds of op.
inline void simplify(OperatorOp op) {
  (void)applyPatternsGreedily(op, FrozenRewritePatternSet());
  IRRewriter rewriter(op.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

} // namespace mlir::kgen

#endif // KGEN_LIB_DIALECT_KGEN_TRANSFORMS_SIMPLIFY_H
