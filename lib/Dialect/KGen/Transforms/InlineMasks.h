#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_INLINEMASKS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_INLINEMASKS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// Where a statement's reduction reads an elementwise statement by indices of
/// both, that may hide a bound. Gives a copy of the statement, in front of it,
/// with all those written out; null if there are none.
StatementOp copyWithMasksInlined(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_INLINEMASKS_H
