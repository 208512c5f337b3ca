#include "Sorts.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

/// Sorts the terms of the reduction that `rows` yields, and gives the order.
static Value buildSort(StatementOp rows) {
  auto reduction =
      rows.getBody()->back().getOperand(0).getDefiningOp<ReduceOp>();
  StatementBuilder builder(rows);
  Value length = reduction.getSizes().front();
  for (Value size : reduction.getSizes().drop_front())
    length = arith::MulIOp::create(builder, length, size);
  IndexRanges ranges = getIndexRanges(rows);
  ranges.push_back({getIndexRanges(reduction).back().name, length});

  auto define = [&](StringRef suffix, unsigned part) {
    return builder.define(rows.getName() + suffix, ranges, [&](ValueRange at) {
      IRMapping values;
      values.map(rows.getBody()->getArguments(), at.drop_back());
      values.map(reduction.getBody()->getArguments(),
                 builder.delinearize(at.back(), reduction.getSizes()));
      for (Block *block : {rows.getBody(), reduction.getBody()})
        for (Operation &op : block->without_terminator())
          if (&op != reduction)
            builder.clone(op, values);
      return values.lookupOrDefault(
          reduction.getBody()->back().getOperand(part));
    });
  };
  StatementOp keys = define(".key", 0);
  Value filter;
  if (cast<YieldOp>(reduction.getBody()->back()).getFilter())
    filter = define(".filter", 1);
  return ArgSortOp::create(builder, keys.getType().clone(builder.getI64Type()),
                           rows.getName(), keys, filter);
}

LogicalResult frontend::resolveSort(PendingSort sort, SourceFile &source) {
  Value rank = sort.rankHolder.getLhs();
  auto statement = sort.reduction->getParentOfType<StatementOp>();
  if (isRecurrent(sort.reduction))
    return source.error(sort.place,
                        "a recurrence cannot sort its own elements");
  if (hasOpenSize(sort.reduction) ||
      llvm::any_of(findDependencies(sort.reduction, statement),
                   [](Value value) { return isOpenSize(getIndexSize(value)); }))
    return source.error(sort.place,
                        "'argsort' needs ranges that sizes limit; write the "
                        "bounds as a filter, as in 'for j in N if j < n[b]'");

  LoadOp read = outline(sort.reduction, statement.getName() + ".argsort");
  auto rows = read.getSource().getDefiningOp<StatementOp>();
  Value order = buildSort(rows);
  StatementBuilder builder(read);
  SmallVector<Value> subscripts = read.getSubscripts();
  subscripts.push_back(rank);
  Value position = LoadOp::create(builder, read.getType(), order, subscripts,
                                  /*guarded=*/true);
  Integer exists = builder.wrap(rank).compare(arith::CmpIPredicate::ult,
                                              getTensorSizes(order).back());
  IRRewriter(read).replaceOp(read,
                             Value(exists.select(builder.wrap(position), -1)));
  rows.erase();
  return success();
}
