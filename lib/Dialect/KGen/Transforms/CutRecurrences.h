#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_CUTRECURRENCES_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_CUTRECURRENCES_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// If a linear recurrence of the first order has too few lines to fill a GPU,
/// replaces it by recurrences within chunks of them, and one across the chunks.
void cutRecurrenceIfFewLines(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_CUTRECURRENCES_H
