// Questions about a definition's statements, once reductions are outlined.

#ifndef KGEN_DIALECT_KGEN_UTILS_STATEMENTS_H
#define KGEN_DIALECT_KGEN_UTILS_STATEMENTS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// On a stored statement that reduces the columns of its kernel's widest one,
/// and so shares that one's last dimension in place of its first.
constexpr StringLiteral kColumnsAttrName = "kgen.columns";

/// The value of a size, with each dynamic axis and open size at its hint.
int64_t getExpectedSize(Value size);

/// The product of the expected sizes, as a float since it may be huge.
double getExpectedCount(ValueRange sizes);

/// The reduction that a statement consists of, or null if it is elementwise.
ReduceOp getReduction(StatementOp statement);

/// The size that a statement's or a reduction's index ranges over, or null if
/// `value` is no index.
Value getIndexSize(Value value);

/// Whether a load's subscript is an index that ranges over just that dimension.
bool isPlainSubscript(LoadOp load, unsigned position);

bool isOutput(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_STATEMENTS_H
