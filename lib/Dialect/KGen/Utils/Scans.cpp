#include "KGen/Dialect/KGen/Utils/Scans.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

static std::optional<Scan> matchBound(ReduceOp reduction, Value bound,
                                      Value rest) {
  auto compare = bound.getDefiningOp<arith::CmpIOp>();
  if (!compare || !bound.hasOneUse())
    return std::nullopt;
  auto j = dyn_cast<BlockArgument>(compare.getLhs());
  auto n = dyn_cast<BlockArgument>(compare.getRhs());
  if (!j || j.getOwner() != reduction.getBody() || !n ||
      n.getOwner() != reduction->getBlock() || !n.hasOneUse() ||
      !isEqualConstantIntOrValue(getIndexSize(j), getIndexSize(n)))
    return std::nullopt;
  switch (compare.getPredicate()) {
  case CmpIPredicate::sle:
    return Scan{j, n, /*reverse=*/false, /*exclusive=*/false, rest};
  case CmpIPredicate::slt:
    return Scan{j, n, /*reverse=*/false, /*exclusive=*/true, rest};
  case CmpIPredicate::sge:
    return Scan{j, n, /*reverse=*/true, /*exclusive=*/false, rest};
  case CmpIPredicate::sgt:
    return Scan{j, n, /*reverse=*/true, /*exclusive=*/true, rest};
  default:
    return std::nullopt;
  }
}

std::optional<Scan> mlir::kgen::matchScan(StatementOp statement) {
  ReduceOp reduction = getReduction(statement);
  if (!reduction || hasOpenSize(statement) || hasOpenSize(reduction) ||
      hasRecurrence(statement))
    return std::nullopt;
  Value filter = cast<YieldOp>(reduction.getBody()->back()).getFilter();
  if (!filter || !filter.hasOneUse())
    return std::nullopt;
  auto both = filter.getDefiningOp<arith::AndIOp>();
  if (!both)
    return matchBound(reduction, filter, nullptr);
  if (auto scan = matchBound(reduction, both.getLhs(), both.getRhs()))
    return scan;
  return matchBound(reduction, both.getRhs(), both.getLhs());
}
