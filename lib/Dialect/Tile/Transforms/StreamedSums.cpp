#include "StreamedSums.h"

#include "KGen/Dialect/Tile/IR/AsyncOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// A full round is streamed too, so that no item has more than two workers.
static Integer countStreamed(Integer items, int64_t workers) {
  Integer left = items % workers;
  return left.equals(0).select(left, (left + workers).min(items));
}

StreamedSums::StreamedSums(ImplicitLocOpBuilder &builder, scf::ForallOp work,
                           Integer items, Integer block, int64_t workers,
                           int64_t workerBlocks)
    : builder(builder), sum(*work.getOps<scf::ForOp>().begin()),
      steps(sum.getStaticTripCount()->getSExtValue()), workers(workers),
      workerBlocks(workerBlocks), items(items), block(block),
      worker(block / workerBlocks), streamed(countStreamed(items, workers)),
      share(((streamed * steps + (workers - 1)) / workers).max(1)),
      begin(worker * share), end((begin + share).min(streamed * steps)),
      pieces((begin < end)
                 .select((end + (steps - 1)) / steps - begin / steps, 0)) {}

Integer StreamedSums::countRounds() const {
  return pieces + (items - streamed) / workers;
}

Integer StreamedSums::enter(Integer round) {
  Integer isPiece = round < pieces;
  Integer item = isPiece.select(begin / steps + pieces - 1 - round,
                                streamed + (round - pieces) * workers + worker);
  Integer start = item * steps;
  Integer first = isPiece.select(begin - start, 0).max(0).min(steps);
  Integer last = isPiece.select(end - start, steps).max(0).min(steps);
  int64_t stride = sum.getConstantStep()->getSExtValue();
  sum.setLowerBound(first * stride);
  sum.setUpperBound(last * stride);
  joinSums(last.equals(steps), isPiece.select(worker - start / share, 0));
  return item;
}

/// Leaves the rest of the item to its last worker, whom the `helpers` workers
/// before it have helped.
void StreamedSums::joinSums(Integer isLast, Integer helpers) {
  OpBuilder::InsertionGuard guard(builder);
  auto scratch =
      sum->getParentOfType<KernelOp>().getBody()->getArguments().take_back(2);
  Block *body = sum->getBlock();
  builder.setInsertionPointAfter(sum);
  auto branch = scf::IfOp::create(builder, isLast, /*withElseRegion=*/true);
  Block *finish = branch.thenBlock();
  finish->getOperations().splice(finish->begin(), body->getOperations(),
                                 std::next(branch->getIterator()),
                                 std::prev(body->end()));

  builder.setInsertionPointToStart(finish);
  auto join = scf::ForOp::create(
      builder, helpers.like(0), helpers, helpers.like(1), sum.getResults(),
      [&](OpBuilder &, Location, Value helper, ValueRange sums) {
        Integer slot = block - (block.like(helper) + 1) * workerBlocks;
        scf::YieldOp::create(builder,
                             TakeOverOp::create(builder, sums.getTypes(), sums,
                                                scratch[0], scratch[1], slot)
                                 .getResults());
      });
  sum.getResults().replaceUsesWithIf(join.getResults(), [&](OpOperand &use) {
    return use.getOwner() != join;
  });
  builder.setInsertionPointToStart(branch.elseBlock());
  HandOverOp::create(builder, sum.getResults(), scratch[0], scratch[1], block);
}
