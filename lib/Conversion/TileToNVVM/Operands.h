// The code of one thread for operands in registers, and for their loads.

#ifndef KGEN_CONVERSION_TILETONVVM_OPERANDS_H
#define KGEN_CONVERSION_TILETONVVM_OPERANDS_H

#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "Thread.h"

namespace mlir::kgen::tile {

void lower(WarpMmaOp mma, Thread &thread);
void lower(AddPartialsOp add, Thread &thread);
void lower(RepeatOp repeat, Thread &thread);
void lower(PrefetchOp prefetch, Thread &thread);
void lower(FetchOp fetch, Thread &thread);

/// A dimension, and a number among a thread's registers along it.
using DimRegister = std::pair<StringAttr, int64_t>;

/// One mma.sync of four words by two, into the two by two sums from `row` and
/// `column` on.
void addProduct(Registers &sums, LayoutAttr layout, DimRegister row,
                DimRegister column, ValueRange lhs, ValueRange rhs,
                FloatType type, ImplicitLocOpBuilder &builder);

/// Loads runs of whole vectors that may start anywhere. Does nothing, and gives
/// false, if the tile has no such runs.
bool tryLoadShifted(LoadOp load, Thread &thread);

/// Like `loadIf`, for 16 bytes that the caches need not keep.
Value loadOnceIf(Value condition, VectorType type, Value address,
                 Thread &thread);

/// Sends `words[rank]` to the thread with this one's number in each block of
/// the team, and gives what came from each.
SmallVector<Registers> scatterInCluster(ArrayRef<Registers> words,
                                        Thread &thread);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_OPERANDS_H
