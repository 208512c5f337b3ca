// Tiling puts each op in the innermost loop over one of its dimensions, and
// gives a loop's ops one tile of indices. So two accesses stay in the same tile
// of a loop, or of the work items, exactly if they share its subscript.

#include "Overwriting.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::kgen;

/// Whether one execution of `block` takes `subscript` over its whole range.
static bool isSweptWithin(Value subscript, Block *block) {
  auto iota = subscript.getDefiningOp<IotaOp>();
  if (!iota)
    return false;
  if (auto items = dyn_cast<scf::ForallOp>(iota->getParentOp())) {
    auto dims = items->getAttrOfType<OverAttr>(kWorkDimsAttrName);
    return dims && !llvm::is_contained(dims.getDims(), iota.getDim());
  }
  return iota->getBlock() != block && block->findAncestorOpInBlock(*iota);
}

/// Checks a fetch of the elements of `read` that happens at `place`.
static StringRef checkFetch(ReadOp read, Operation *place, WriteOp write) {
  while (!place->getBlock()->findAncestorOpInBlock(*write))
    place = place->getParentOp();
  Block *common = place->getBlock();
  for (auto [got, put] :
       llvm::zip_equal(read.getSubscripts(), write.getSubscripts()))
    if (got != put && !isSweptWithin(put, common))
      return "one tile reads old values that another writes";
  if (!place->isBeforeInBlock(common->findAncestorOpInBlock(*write)))
    return "its kernel needs old values after it has written the new";
  return {};
}

static bool hasContraction(Operation *kernel) {
  return kernel
      ->walk([](linalg::ContractOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

static StringRef checkRead(ReadOp read, WriteOp write) {
  // Later passes may fetch operands, subscripts and loop bounds afresh where
  // they are used.
  SetVector<Operation *> dependents;
  getForwardSlice(read.getOperation(), &dependents);
  dependents.insert(read);
  for (Operation *op : dependents) {
    if (!isa<ReadOp, SkipUnlessOp, linalg::ContractOp>(op))
      continue;
    // Nothing holds the consumers back until the producer has its bounds.
    if (isa<SkipUnlessOp>(op) &&
        hasContraction(op->getParentOfType<KernelOp>()))
      return "its old values bound the loop of a product";
    if (StringRef hazard = checkFetch(read, op, write); !hazard.empty())
      return hazard;
  }
  return {};
}

StringRef mlir::kgen::findOverwriteHazard(BlockArgument old,
                                          BlockArgument updated) {
  if (old.use_empty())
    return {};
  auto write =
      updated.hasOneUse() ? dyn_cast<WriteOp>(*updated.user_begin()) : nullptr;
  if (!write || !write->getParentOfType<scf::ForallOp>() ||
      old.getType() != updated.getType() ||
      !llvm::all_of(old.getUsers(), llvm::IsaPred<ReadOp>))
    return "its kernel reads and writes it in different ways";
  for (Operation *read : old.getUsers())
    if (StringRef hazard = checkRead(cast<ReadOp>(read), write);
        !hazard.empty())
      return hazard;
  return {};
}
