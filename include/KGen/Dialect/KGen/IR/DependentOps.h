#ifndef KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_H
#define KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/DependentOps.h.inc"

namespace mlir::kgen {

/// The scatter whose source `statement` is, or null.
ScatterOp getScatter(StatementOp statement);

/// Whether there is a `kgen.earlier` in `op`.
bool hasRecurrence(Operation *op);

/// Whether `op` has a scatter or a recurrence. Their kernels must stay as
/// `kgen-form-kernels` made them, and so must those of what they read.
bool hasDependentElements(OperatorOp op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_DEPENDENTOPS_H
