// The ranges of indices, once every size of a definition is a constant.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_STATICRANGES_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_STATICRANGES_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// Reports the first statement or reduction under `root` whose range is no
/// constant. The other functions here rely on there being none.
LogicalResult checkRangesAreStatic(Operation *root);

/// The size of each index of a statement or a reduction.
SmallVector<int64_t> getStaticRanges(Operation *op);

/// The size of an index of a statement or a reduction.
int64_t getStaticRange(BlockArgument index);

/// How many times `block` runs if the ops around it are plain nested loops. It
/// is a double, as it may overflow an integer.
double countEvaluations(Block *block);

/// The indices of the row-major position `flat` in `ranges`.
SmallVector<Value> delinearize(OpBuilder &builder, Location loc, Value flat,
                               ArrayRef<int64_t> ranges);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_STATICRANGES_H
