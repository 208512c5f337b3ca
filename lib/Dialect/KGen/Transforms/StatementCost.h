#ifndef KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STATEMENTCOST_H
#define KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STATEMENTCOST_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// What a statement costs to recompute.
struct StatementCost {
  /// It is a reduction, or finishes one element by element.
  bool reduces = false;
  /// It reuses operands as a matrix product does.
  bool isProduct = false;
  /// On the product itself, the indices that only one operand has, as bits.
  uint64_t sides = 0;
  /// It reduces a product's results, or finishes such a reduction.
  bool followsProduct = false;
  double work = 0;
  size_t ops = 0;
  /// Itself, and every tensor that it depends on.
  DenseSet<Value> sources;
};

/// `costs` has those of the statements before it. The keys of `settled` will be
/// stored, and so cost their readers nothing.
StatementCost measureCost(StatementOp statement,
                          const DenseMap<Value, StatementCost> &costs,
                          const DenseMap<Value, StringRef> &settled);

} // namespace mlir::kgen

#endif // KGEN_LIB_DIALECT_KGEN_TRANSFORMS_STATEMENTCOST_H
