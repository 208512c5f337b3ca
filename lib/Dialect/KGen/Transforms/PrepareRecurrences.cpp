// A recurrence either rides a scan through the tiles of a kernel, or is left to
// plain loops.

#include "CutRecurrences.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Simplify.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_PREPARERECURRENCESPASS
#include "KGen/Dialect/KGen/Transforms/Expansions.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

static void unrollIfShort(ReduceOp sum) {
  int64_t terms = getConstantIntValue(sum.getSizes().front()).value_or(0);
  if (sum.getCombiner() != Combiner::Sum || sum.getSizes().size() != 1 ||
      terms < 1 || terms > Recurrence::kLongestLag ||
      !sum.getOps<ReduceOp>().empty() || !isRecurrent(sum))
    return;
  StatementBuilder builder(sum);
  auto add = sum.getType().isFloat() ? arith::AtomicRMWKind::addf
                                     : arith::AtomicRMWKind::addi;
  Value zero = builder.convert(builder.constant(0), sum.getType()), total;
  for (int64_t index : llvm::seq(terms)) {
    SmallVector<Value> yielded =
        builder.evaluate(*sum.getBody(), Value(builder.constant(index)));
    Value term = yielded.front();
    if (yielded.size() > 1)
      term = arith::SelectOp::create(builder, yielded.back(), term, zero);
    total = total
                ? arith::getReductionOp(add, builder, sum.getLoc(), total, term)
                : term;
  }
  sum.replaceAllUsesWith(total);
  sum.erase();
}

/// The dimension of a read that neighbouring threads should be adjacent along.
static size_t findThreadDim(LoadOp load, StatementOp statement,
                            const Recurrence &recurrence) {
  ValueRange subscripts = load.getSubscripts();
  for (BlockArgument index : llvm::reverse(statement.getBody()->getArguments()))
    if (index != recurrence.getStep() && llvm::is_contained(subscripts, index))
      return llvm::find(subscripts, index) - subscripts.begin();
  return subscripts.size() - 1;
}

static void readCopy(LoadOp load, StatementOp statement,
                     const Recurrence &recurrence) {
  Value source = load.getSource();
  IndexRanges ranges = getIndexRanges(source.getDefiningOp());
  SmallVector<Value> subscripts = load.getSubscripts();
  size_t moved =
      ranges.empty() ? 0 : findThreadDim(load, statement, recurrence);
  auto moveLast = [&](auto &list) {
    if (!list.empty())
      std::rotate(list.begin() + moved, list.begin() + moved + 1, list.end());
  };
  moveLast(ranges);
  moveLast(subscripts);
  StatementBuilder builder(statement);
  Value copy = builder.define(
      statement.getName() + ".operand", ranges, [&](ValueRange at) {
        SmallVector<Value> original = at;
        if (!at.empty())
          std::rotate(original.begin() + moved, original.end() - 1,
                      original.end());
        return builder.load(source, original);
      });
  subscripts.insert(subscripts.begin(), copy);
  load->setOperands(subscripts);
}

/// Keeps plain loops away from the memory of the operator's caller.
static void surroundWithCopies(StatementOp statement) {
  Recurrence recurrence = *Recurrence::match(statement);
  statement.walk([&](LoadOp load) {
    auto source = load.getSource().getDefiningOp<StatementOp>();
    // A reduction that earlier elements do not feed will be outlined.
    Operation *outermost = statement.getBody()->findAncestorOpInBlock(*load);
    if ((outermost == load || isRecurrent(outermost)) &&
        (!source || isOutput(source)))
      readCopy(load, statement, recurrence);
  });
  if (!isOutput(statement))
    return;
  StatementBuilder builder(statement->getNextNode());
  builder.setLoc(statement.getLoc());
  StatementOp copy = builder.copy(statement.getName() + ".result", statement,
                                  statement.getType().getElementType());
  statement.getResult().replaceUsesWithIf(
      copy, [](OpOperand &use) { return isa<OutputOp>(use.getOwner()); });
}

static void prepare(OperatorOp op) {
  op.walk(unrollIfShort);
  simplify(op);
  for (StatementOp statement : llvm::to_vector(op.getOps<StatementOp>()))
    if (needsPlainLoops(statement))
      surroundWithCopies(statement);
    else
      cutRecurrenceIfFewLines(statement);
  simplify(op);
}

namespace {
struct PrepareRecurrences
    : mlir::kgen::impl::PrepareRecurrencesPassBase<PrepareRecurrences> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (hasRecurrence(op))
        prepare(op);
  }
};
} // namespace
