// A scatter that adds must not round at every term, and the hardware adds
// atomically only in memory's own type.

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "Simplify.h"
#include "SortTerms.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_EXPANDSCATTERSPASS
#include "KGen/Dialect/KGen/Transforms/Expansions.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The one index that `subscript` determines, once those in `known` are.
static Value findDetermined(Value subscript, StatementOp statement,
                            const DenseSet<Value> &known) {
  auto isOpen = [&](Value value) {
    return llvm::is_contained(statement.getBody()->getArguments(), value) &&
           !known.contains(value);
  };
  LinearForm form;
  form.add(subscript, 1);
  Value found;
  for (Value term : llvm::make_first_range(form.terms)) {
    if (Operation *op = term.getDefiningOp()) {
      if (llvm::any_of(findDependencies(op, statement), isOpen))
        return {};
    } else if (isOpen(term) && std::exchange(found, term)) {
      return {};
    }
  }
  return found;
}

/// Whether the subscripts determine the indices, as `b, start[b] + t` do.
static bool isDistinct(ScatterOp scatter) {
  StatementOp statement = scatter.getStatement();
  DenseSet<Value> known;
  for (auto [index, size] :
       llvm::zip(statement.getBody()->getArguments(), statement.getSizes()))
    if (matchPattern(size, m_One()))
      known.insert(index);
  for (size_t round = 0; round < statement.getSizes().size(); ++round)
    for (Value subscript : scatter.getSend().getSubscripts())
      if (Value index = findDetermined(subscript, statement, known))
        known.insert(index);
  return known.size() == statement.getSizes().size();
}

/// Scatters into wide zeros, and adds those to the base.
static void addWidely(ScatterOp scatter) {
  StatementBuilder builder(scatter);
  StringRef name = scatter.getStatement().getName();
  Value base = scatter.getBase();
  Type wide = scatter.getSend().getType();
  IndexRanges ranges = getIndexRanges(base.getDefiningOp());
  builder.setInsertionPoint(scatter.getStatement());
  Value zeros = builder.fill(name + ".sums", ranges, wide);
  builder.setInsertionPoint(scatter);
  Value sums = ScatterOp::create(builder, zeros.getType(), scatter.getKind(),
                                 scatter.getSource(), zeros);
  Value total = builder.define(name, ranges, [&](ValueRange at) {
    Value old = builder.convert(builder.load(base, at), wide);
    return builder.convert(arith::getReductionOp(scatter.getKind(), builder,
                                                 builder.getLoc(), old,
                                                 builder.load(sums, at)),
                           scatter.getType().getElementType());
  });
  total.setType(scatter.getType());
  scatter.replaceAllUsesWith(total);
  scatter.erase();
}

void mlir::kgen::expandScatters(OperatorOp op, Shortcuts shortcuts) {
  bool hasChanged = false;
  for (ScatterOp scatter : llvm::to_vector(op.getOps<ScatterOp>())) {
    if (isDistinct(scatter))
      scatter.setDistinct(true);
    if (scatter.assigns() || scatter.getDistinct() ||
        scatter.getType().getElementTypeBitWidth() >= 32)
      continue;
    hasChanged = true;
    if (shortcuts == Shortcuts::Avoided || !trySortTerms(scatter))
      addWidely(scatter);
  }
  if (hasChanged)
    simplify(op);
}

namespace {
struct ExpandScatters
    : mlir::kgen::impl::ExpandScattersPassBase<ExpandScatters> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      expandScatters(op, Shortcuts::Taken);
  }
};
} // namespace
