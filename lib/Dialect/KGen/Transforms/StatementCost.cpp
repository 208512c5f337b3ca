#include "StatementCost.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::kgen;

/// The statement's own indices that a load depends on, as bits.
static uint64_t getFreeIndices(Value value, StatementOp statement,
                               DenseMap<Value, uint64_t> &known) {
  if (auto index = dyn_cast<BlockArgument>(value))
    return index.getOwner() == statement.getBody()
               ? uint64_t{1} << index.getArgNumber()
               : 0;
  if (auto found = known.find(value); found != known.end())
    return found->second;
  uint64_t bits = 0;
  if (statement->isProperAncestor(value.getDefiningOp()))
    for (Value operand : value.getDefiningOp()->getOperands())
      bits |= getFreeIndices(operand, statement, known);
  return known[value] = bits;
}

/// If two of a reduction's loads each have an index that the other lacks, the
/// indices on which they differ; else none.
static uint64_t findSides(StatementOp statement, ReduceOp reduction) {
  DenseMap<Value, uint64_t> known;
  SetVector<uint64_t> seen;
  for (LoadOp load : reduction.getOps<LoadOp>()) {
    uint64_t bits = getFreeIndices(load, statement, known);
    for (uint64_t other : seen)
      if ((bits & ~other) && (other & ~bits))
        return bits ^ other;
    seen.insert(bits);
  }
  return 0;
}

static bool readsAtOwnIndices(StatementOp statement, LoadOp load) {
  return llvm::all_of(statement.getBody()->getArguments(), [&](Value index) {
    return llvm::is_contained(load.getSubscripts(), index);
  });
}

StatementCost
mlir::kgen::measureCost(StatementOp statement,
                        const DenseMap<Value, StatementCost> &costs,
                        const DenseMap<Value, StringRef> &settled) {
  StatementCost cost;
  cost.sources.insert(statement);
  statement.walk([&](Operation *) { ++cost.ops; });
  ReduceOp reduction = getReduction(statement);
  if (reduction) {
    cost.reduces = true;
    cost.sides = matchScan(statement) ? 0 : findSides(statement, reduction);
    cost.isProduct = cost.sides != 0;
    cost.work = getExpectedCount(statement.getSizes()) *
                getExpectedCount(reduction.getSizes());
  }
  cost.reduces |= hasRecurrence(statement);
  statement.walk([&](LoadOp load) {
    cost.sources.insert(load.getSource());
    auto source = costs.find(load.getSource());
    if (source == costs.end())
      return;
    cost.sources.insert_range(source->second.sources);
    if (settled.contains(load.getSource()))
      return;
    // A product with more results than its operand, as attention's scores
    // have, is better fused with its readers than with that operand.
    bool expands = getExpectedCount(statement.getSizes()) >
                   getExpectedCount(getTensorSizes(load.getSource()));
    if (reduction && !expands &&
        llvm::any_of(reduction.getBody()->getArguments(), [&](Value index) {
          return llvm::is_contained(load.getSubscripts(), index);
        }))
      cost.followsProduct |= source->second.isProduct;
    if (!reduction && source->second.reduces &&
        readsAtOwnIndices(statement, load)) {
      cost.reduces = true;
      cost.isProduct |= source->second.isProduct;
      cost.followsProduct |= source->second.followsProduct;
      cost.work += source->second.work;
    }
  });
  return cost;
}
