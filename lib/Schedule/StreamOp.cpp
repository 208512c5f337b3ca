// Checks that a kernel's sums can be streamed, and gives it the workspace.

#include "KGen/Dialect/KGen/Transforms/Launches.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"
#include "KGen/Schedule/ScheduleOps.h"

using namespace mlir;
using namespace mlir::kgen;

/// An item's one loop, if it has a known length and only sums products.
static scf::ForOp findSum(scf::ForallOp items) {
  auto loops = items.getOps<scf::ForOp>();
  if (!llvm::hasSingleElement(loops))
    return nullptr;
  scf::ForOp loop = *loops.begin();
  WalkResult checked = items.walk([&](Operation *op) {
    if (isa<linalg::ContractOp>(op) != loop->isAncestor(op) &&
        !getReducedDims(op).empty())
      return WalkResult::interrupt();
    return WalkResult(failure(
        isa<WriteOp>(op) &&
        !loop->isBeforeInBlock(items.getBody()->findAncestorOpInBlock(*op))));
  });
  std::optional<APInt> steps = loop.getStaticTripCount();
  return checked.wasInterrupted() || !steps || steps->isZero() ? nullptr : loop;
}

LogicalResult transform::StreamOp::applyTo(KernelOp kernel) {
  auto work = kernel->getAttrOfType<tile::WorkAttr>(tile::kWorkAttrName);
  auto cores =
      kernel->getAttrOfType<tile::TensorCoresAttr>(tile::kTensorCoresAttrName);
  if (!cores || !work || work.getBlocks() == 0 || work.getDescending() ||
      kernel->hasAttr(tile::kStreamAttrName))
    return emitOpError("must come once, after use_tensor_cores and an "
                       "assign_work with `blocks` and without `descending`");
  scf::ForOp sum = findSum(*kernel.getOps<scf::ForallOp>().begin());
  if (!sum)
    return emitOpError("needs work items with one loop, of a static length, "
                       "which holds all of their products and no other "
                       "reduction");
  if (llvm::any_of(sum.getResultTypes(), [](Type type) {
        return getElementTypeOrSelf(type).isInteger();
      }))
    return emitOpError("needs sums of floats");
  FailureOr<LaunchOp> launch =
      findLaunch(kernel, [&] { return emitOpError(); });
  if (failed(launch))
    return failure();

  int64_t elements = 0;
  for (Type type : sum.getResultTypes())
    elements += cast<ShapedType>(type).getNumElements();
  int64_t blocks = std::max(work.getBlocks(), work.getCluster());
  int64_t warps =
      cores.getWarpgroups() * tile::kWarpgroupSize / tile::kWarpSize;
  Builder builder(getContext());
  addScratch(kernel, *launch,
             {RankedTensorType::get({blocks, elements}, builder.getF32Type()),
              RankedTensorType::get({blocks, warps}, builder.getI64Type())});
  kernel->setAttr(tile::kStreamAttrName, builder.getUnitAttr());
  return success();
}
