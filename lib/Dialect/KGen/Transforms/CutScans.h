#ifndef KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H
#define KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// If `statement` is a scan of a few long lines, replaces it with scans of
/// chunks, which can run side by side.
void cutIfFewLines(StatementOp statement);

} // namespace mlir::kgen

#endif // KGEN_LIB_DIALECT_KGEN_TRANSFORMS_CUTSCANS_H
