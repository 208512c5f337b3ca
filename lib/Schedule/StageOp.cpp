#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "KGen/Schedule/ScheduleOps.h"

using namespace mlir;
using namespace mlir::kgen;

LogicalResult transform::StageOp::applyTo(KernelOp kernel) {
  if (!kernel->hasAttr(tile::kLayoutAttrName) ||
      kernel->hasAttr(tile::kTensorCoresAttrName) ||
      tile::getTeamBlocks(kernel) > 1 ||
      kernel->hasAttr(tile::kStageDimAttrName))
    return emitOpError("may come once, after a transform.kgen.distribute "
                       "without a cluster");
  int64_t size = 0;
  kernel.walk([&](IotaOp iota) {
    if (iota.getDim() == getDimAttr())
      size = iota.getExpectedSize();
  });
  if (size < 2 || getDepth() % size != 0)
    return emitOpError() << "needs tiles of 2 or more along " << getDimAttr()
                         << " that divide the depth, but they have " << size;
  kernel->setAttr(tile::kStageDimAttrName, getDimAttr());
  kernel->setAttr(tile::kStageDepthAttrName, getDepthAttr());
  return success();
}
