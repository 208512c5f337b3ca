// The code of one thread for each tile op that needs more than a line.

#ifndef KGEN_CONVERSION_TILETONVVM_LOWERINGS_H
#define KGEN_CONVERSION_TILETONVVM_LOWERINGS_H

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "Thread.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::tile {

void lower(LoadOp load, Thread &thread);
void lower(StoreOp store, Thread &thread);
void lower(ShareOp share, Thread &thread);
void lower(TakeOp take, Thread &thread);
void lower(ClearLinesOp clear, Thread &thread);
void lower(ReduceOp reduce, Thread &thread);
void lower(ScanOp scan, Thread &thread);
void lower(MmaOp mma, Thread &thread);
/// For synchronous roles.
void lowerByWarps(MmaOp mma, Thread &thread);
void lower(MmaWaitOp wait, Thread &thread);
void lower(StashOp stash, Thread &thread);
void lower(GatherAsyncOp gather, Thread &thread);
void lower(HandOverOp op, Thread &thread);
void lower(TakeOverOp op, Thread &thread);

/// `staging` is where the warps' buffers start in shared memory.
void lower(StoreAsyncOp store, int64_t staging, Value warpgroupBarrier,
           Thread &thread);
void lower(ExchangeOp exchange, int64_t staging, Thread &thread);

/// The swizzle moves pieces of this size.
constexpr int64_t kPieceBytes = 16;

/// Where a byte of a line is kept in its panel.
Integer swizzle(Integer line, Integer byte,
                int64_t lineBytes = SharedType::kLineBytes);

/// Writes neighbouring elements as one vector.
void storeShared(ArrayRef<Value> elements, Integer offset, Thread &thread);

/// The coordinates of a TMA copy, innermost first.
SmallVector<Value> getCoordinates(ValueRange origin, int64_t outer, Value line,
                                  Value column, Thread &thread);

/// Where a TMA load starts, innermost first.
struct CopyStart {
  SmallVector<Value> coordinates;
  /// For a walk, the window's tap.
  SmallVector<Value> taps;
};

/// Where the part of a copy starts that begins at `line` and `column`.
CopyStart locateCopy(CopyAsyncOp copy, Value line, Value column,
                     Thread &thread);

/// Makes this thread's writes to shared memory visible to TMA and wgmma.
void fenceAsyncProxy(Thread &thread);

constexpr int64_t kExchangeSlotBytes = 8;

/// Sends integers, on which a warp's lanes agree, to every block of the team.
/// For each, gives the offset in shared memory of a slot for each warp.
SmallVector<Integer> exchangeInCluster(ArrayRef<Value> values, Thread &thread);

/// Asks LLVM and ptxas not to unroll a loop.
void keepRolled(scf::ForOp loop);

/// Waits for every thread of the cluster, and for its accesses to memory.
void syncCluster(Thread &thread);

/// Loads each element once, if some are needed twice by this load or by its
/// neighbours, and the vectors can be at least `leastWidth` long.
LogicalResult lowerAsWindow(LoadOp load, int64_t leastWidth, Thread &thread);

/// Whether this is the first of the threads that hold the same elements; null
/// if no two do.
Value isFirstCopy(LayoutAttr layout, Thread &thread);

/// The greatest or the least of an integer over a warp's lanes.
Value findWarpExtreme(Value own, bool isMaximum, Thread &thread);

/// Moves each pure op down to where it is first needed, and erases the unused.
void sinkToFirstUse(Block &block);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_LOWERINGS_H
