// `x[i] = new if inside else x[i]` keeps a few old values, such as a border.
// Only the threads that hold one of those need to read.

#ifndef KGEN_CONVERSION_TILETONVVM_KEPTVALUES_H
#define KGEN_CONVERSION_TILETONVVM_KEPTVALUES_H

#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "Thread.h"

namespace mlir::kgen::tile {

/// Moves each such load down to its `select`, and so behind its condition.
void sinkKeptLoads(Block &block);

/// Whether `load` is one that `sinkKeptLoads` has moved.
bool isKept(LoadOp load);

/// Whether the thread keeps any element of such a load. One test for all lets
/// its reads overlap.
Value isAnyChosen(LoadOp load, Thread &thread);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_KEPTVALUES_H
