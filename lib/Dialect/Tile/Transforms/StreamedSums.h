// Stream-K. The items that would leave the last round short are laid end to
// end, and the steps of their sums are dealt out evenly:
//
//   items     |    0    |    1    |    2    |
//   workers   |  0   |   1  |   2   |   3   |
//
// A worker goes through its steps' items backwards. It hands over the sums of
// one that it does not finish, and whoever finishes an item adds those in. So a
// worker waits only for the first work of workers that were launched before it.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_STREAMEDSUMS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_STREAMEDSUMS_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::tile {

class StreamedSums {
public:
  /// `block` is the number of one of a worker's `workerBlocks` blocks.
  StreamedSums(ImplicitLocOpBuilder &builder, scf::ForallOp work, Integer items,
               Integer block, int64_t workers, int64_t workerBlocks);

  /// How many items this worker takes part in.
  Integer countRounds() const;

  /// Gives the item of a round, and cuts its sum to this worker's steps.
  Integer enter(Integer round);

private:
  void joinSums(Integer isLast, Integer helpers);

  ImplicitLocOpBuilder &builder;
  scf::ForOp sum;
  int64_t steps, workers, workerBlocks;
  Integer items, block, worker;
  /// How many items are streamed, and how many of their steps a worker gets.
  Integer streamed, share;
  /// This worker's steps, and the number of items that they belong to.
  Integer begin, end, pieces;
};

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_STREAMEDSUMS_H
