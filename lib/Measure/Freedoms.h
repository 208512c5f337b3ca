// Two things that a compiler may do to a contraction, and that no tolerance
// covers: a step such as `argmax` can magnify the first without limit.

#ifndef KGEN_MEASURE_FREEDOMS_H
#define KGEN_MEASURE_FREEDOMS_H

#include "mlir/IR/BuiltinOps.h"

namespace kgen {

/// Rounds each computed operand to the type of the 16-bit one beside it. And an
/// operand's NaN or infinity reaches the outputs that exclude it, provided that
/// another output uses it. Expects static ranges.
void takeFreedoms(mlir::ModuleOp fixed);

} // namespace kgen

#endif // KGEN_MEASURE_FREEDOMS_H
