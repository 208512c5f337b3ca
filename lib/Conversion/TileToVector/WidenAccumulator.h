#ifndef KGEN_CONVERSION_TILETOVECTOR_WIDENACCUMULATOR_H
#define KGEN_CONVERSION_TILETOVECTOR_WIDENACCUMULATOR_H

#include "KGen/Dialect/Tile/IR/TileOps.h"

namespace mlir::kgen::tile {

/// If loops do nothing with the result of `op` but feed it back, makes them
/// carry a partial result for each position along `dim`. So lanes meet once,
/// after the loops, and not in every iteration.
void widenAccumulator(ReduceOp op, StringAttr dim);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_WIDENACCUMULATOR_H
