// Gives each reduction a statement of its own, over just its free indices.

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_OUTLINEREDUCTIONSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Whether `op` holds a reduction, or reads one, for each pair of two indices.
/// `matrices` are the statements that do so for two of their own.
static bool reducesPerPair(Operation *op, const DenseSet<Value> &matrices) {
  ValueRange indices = op->getRegion(0).getArguments();
  auto spans = [&](auto &&used) {
    auto isUsed = [&](Value index) { return llvm::is_contained(used, index); };
    return isUsed(indices.back()) && llvm::any_of(indices.drop_back(), isUsed);
  };
  return indices.size() > 1 &&
         llvm::any_of(op->getRegion(0).getOps(), [&](Operation &inner) {
           if (auto reduction = dyn_cast<ReduceOp>(inner))
             return spans(findDependencies(
                 reduction, inner.getParentOfType<StatementOp>()));
           auto load = dyn_cast<LoadOp>(inner);
           return load && matrices.contains(load.getSource()) &&
                  spans(load.getSubscripts());
         });
}

/// Whether combining the results of rows gives the result of the whole.
static bool canNest(ReduceOp reduction) {
  Combiner combiner = reduction.getCombiner();
  return !hasOpenSize(reduction) && combiner != Combiner::ArgMax &&
         combiner != Combiner::ArgMin &&
         (combiner != Combiner::Mean ||
          !cast<YieldOp>(reduction.getBody()->back()).getFilter());
}

/// Leaves `reduction` its last index, inside a new one over the others.
static void nest(ReduceOp reduction) {
  OpBuilder builder(reduction);
  ArrayRef<Attribute> names = reduction.getIndices().getValue();
  unsigned rank = names.size() - 1;
  auto outer = ReduceOp::create(builder, reduction.getLoc(),
                                reduction.getType(), reduction.getCombiner(),
                                builder.getArrayAttr(names.drop_back()),
                                reduction.getSizes().drop_back());
  Block *body = builder.createBlock(&outer.getBodyRegion());
  for (Value index : reduction.getBody()->getArguments().drop_back())
    index.replaceAllUsesWith(
        body->addArgument(index.getType(), index.getLoc()));
  reduction.getBody()->eraseArguments(0, rank);
  reduction.getSizesMutable().erase(0, rank);
  reduction.setIndicesAttr(builder.getArrayAttr(names.back()));
  reduction->replaceAllUsesWith(outer);
  reduction->moveBefore(
      YieldOp::create(builder, reduction.getLoc(), reduction, Value()));
}

static void nestReductionsOfMatrices(ModuleOp module) {
  DenseSet<Value> matrices;
  module.walk([&](Operation *op) {
    if (!isa<StatementOp, ReduceOp>(op) || !reducesPerPair(op, matrices))
      return;
    if (isa<StatementOp>(op))
      matrices.insert(op->getResult(0));
    // With rows of its own it needs no more, and may be attention over a plane.
    else if (canNest(cast<ReduceOp>(op)) &&
             op->getBlock()->getNumArguments() == 0)
      nest(cast<ReduceOp>(op));
  });
}

namespace {
struct OutlineReductions
    : mlir::kgen::impl::OutlineReductionsPassBase<OutlineReductions> {
  void runOnOperation() override {
    nestReductionsOfMatrices(getOperation());
    SmallVector<ReduceOp> reductions;
    getOperation().walk([&](ReduceOp op) {
      // What a recurrence feeds cannot leave it, nor can anything in that.
      Block *body = op->getParentOfType<StatementOp>().getBody();
      if (!isRecurrent(body->findAncestorOpInBlock(*op)))
        reductions.push_back(op);
    });
    for (ReduceOp reduction : reductions)
      outline(reduction, reduction->getParentOfType<StatementOp>().getName() +
                             "." + stringifyCombiner(reduction.getCombiner()));
  }
};
} // namespace
