#ifndef KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H
#define KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// If `statement` is a scan of a few long lines, replaces it with scans of
/// chunks, which can run side by side.
void cutIfFewLines(StatementOp statement);

/// The steps in a chunk of such lines along dimension `position` of `sizes`, or
/// 0 if they are better left whole.
int64_t chooseChunkLength(ValueRange sizes, unsigned position);

} // namespace mlir::kgen

#endif // KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H
