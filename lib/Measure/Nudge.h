#ifndef KGEN_MEASURE_NUDGE_H
#define KGEN_MEASURE_NUDGE_H

#include "mlir/IR/BuiltinOps.h"

namespace kgen {

/// Moves each value that the compiler may compute inexactly (a quotient, a
/// function, a sum, a fused product) by about `share` of its size. An output
/// that then jumps lies at a near-tie, on whose either side a right kernel may
/// land, wherever plain evaluation happens to.
void nudge(mlir::ModuleOp fixed, double share);

} // namespace kgen

#endif // KGEN_MEASURE_NUDGE_H
