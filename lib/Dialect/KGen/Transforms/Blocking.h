// Cuts a reduced dimension in two, within one kernel.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_BLOCKING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_BLOCKING_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

/// The positive constant `d`, if `value` is `iota // d`; otherwise 0.
int64_t getDivisor(Value value, Value iota);

/// Whether `cutIntoBlocks` can cut a dimension: it is no output's.
bool canCutIntoBlocks(KernelOp kernel, StringAttr dim);

/// Rebuilds the kernel with `block * length + dim` in place of `dim`, and gives
/// the new dimension. The reductions along `dim` run along both. If `dim` is
/// dynamic, `count` is the kernel's argument that gives the number of blocks.
StringAttr cutIntoBlocks(KernelOp kernel, StringAttr dim, int64_t length,
                         Value count = {});

/// Prepares to cut a dimension into runs. Past the end of a run, reads give the
/// next one's elements, not the zeros on which the operands of a contraction
/// may have relied. With `overhangs`, the last run ends after the dimension.
void maskEnds(IotaOp whole, bool overhangs);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_BLOCKING_H
