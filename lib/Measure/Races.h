// Where a scatter assigns several elements to one place, any of them may win.

#ifndef KGEN_MEASURE_RACES_H
#define KGEN_MEASURE_RACES_H

#include "mlir/IR/BuiltinOps.h"

namespace kgen {

bool hasRaces(mlir::ModuleOp fixed);

/// Gives each scatter that assigns a new last input, shaped as its output. The
/// writer that is nearest to that input's element then wins. Returns the
/// numbers of those outputs.
llvm::SmallVector<size_t> settleRaces(mlir::ModuleOp fixed);

} // namespace kgen

#endif // KGEN_MEASURE_RACES_H
