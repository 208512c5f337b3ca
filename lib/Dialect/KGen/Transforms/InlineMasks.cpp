#include "InlineMasks.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;

/// Statements that each read the one before twice would double at every step.
constexpr int kMostInlined = 16;

static bool mayHideBound(LoadOp load) {
  auto source = load.getSource().getDefiningOp<StatementOp>();
  if (!source || getReduction(source) || hasRecurrence(source))
    return false;
  size_t reduced = 0;
  for (auto [position, subscript] : llvm::enumerate(load.getSubscripts())) {
    if (!isPlainSubscript(load, position))
      return false;
    reduced += subscript.getParentBlock() == load->getBlock();
  }
  return reduced > 0 && reduced < load.getSubscripts().size();
}

static LoadOp findMask(StatementOp statement) {
  auto loads = getReduction(statement).getOps<LoadOp>();
  auto found = llvm::find_if(loads, mayHideBound);
  return found == loads.end() ? nullptr : *found;
}

static void inlineSource(LoadOp load) {
  Block *body = load.getSource().getDefiningOp<StatementOp>().getBody();
  IRRewriter rewriter(load);
  IRMapping values;
  values.map(body->getArguments(), load.getSubscripts());
  for (Operation &op : body->without_terminator())
    rewriter.clone(op, values);
  rewriter.replaceOp(load, values.lookupOrDefault(body->back().getOperand(0)));
}

StatementOp mlir::kgen::copyWithMasksInlined(StatementOp statement) {
  if (!findMask(statement))
    return nullptr;
  auto copy = cast<StatementOp>(OpBuilder(statement).clone(*statement));
  for (int count = 0; count < kMostInlined && findMask(copy); ++count)
    inlineSource(findMask(copy));
  return copy;
}
