// Intermediates that a definition casts to a 16-bit float, as the tensors
// between a model's layers are.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_ROUNDEDSTATEMENTS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_ROUNDEDSTATEMENTS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// Whether a statement is rounded, and a reduction uses each of its elements
/// so often that computing them there would cost more than a kernel does.
bool isReusedOperand(StatementOp statement);

/// Gives a rounded statement the type that it is rounded to, and lets its
/// readers widen it. Does nothing to any other.
void storeNarrow(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_ROUNDEDSTATEMENTS_H
