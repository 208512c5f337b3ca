// A statement is a scatter unless its target's subscripts are distinct indices.

#ifndef KGEN_FRONTEND_SCATTERS_H
#define KGEN_FRONTEND_SCATTERS_H

#include "ExpressionEmitter.h"

namespace mlir::kgen::frontend {

/// Gives the statement with its `indices` and `isScatter` set. A scatter's
/// indices are the names in its subscripts that mean nothing else, and those of
/// its trailing loops.
Statement findIndices(Statement statement, const Scope &scope);

/// Puts the elements that `statement` sends into `base`.
Value emitScatter(StatementOp statement, Value base, bool adds);

} // namespace mlir::kgen::frontend

#endif // KGEN_FRONTEND_SCATTERS_H
