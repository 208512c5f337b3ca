// TMA fills a row outside its tensor about four times more slowly than it
// fetches one inside. So a dynamic dimension's last tile moves back to end
// where the dimension does, and computes a few rows a second time.

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Utils/HostTensors.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_SHIFTLASTTILESPASS
#include "KGen/Dialect/KGen/Transforms/CallPasses.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Whether two items that share rows store the same bits there. An update would
/// be made twice, and a streamed sum's order depends on its item.
static bool mayRepeatRows(LaunchOp launch, KernelOp kernel) {
  return kernel->hasAttr(tile::kTensorCoresAttrName) &&
         !kernel->hasAttr(tile::kStreamAttrName) &&
         llvm::all_of(launch.getDestinations(), [](Value destination) {
           return destination.getDefiningOp<AllocOp>() != nullptr;
         });
}

/// Whether an index only picks whole rows, or single values for them, so that
/// no alignment depends on where its tile starts.
static bool picksRows(OpOperand &use) {
  std::optional<MemoryAccess> access = MemoryAccess::match(use.getOwner());
  return access && (access->subscripts.size() == 1 ||
                    &use != &use.getOwner()->getOpOperands().back());
}

static void tryShift(scf::ForallOp items, StringAttr dim, Value size) {
  SmallVector<IotaOp> iotas;
  bool isPlain = true;
  items.walk([&](Operation *op) {
    if (auto iota = dyn_cast<IotaOp>(op); iota && iota.getDim() == dim) {
      iotas.push_back(iota);
      isPlain &= llvm::all_of(iota->getUses(), picksRows);
    } else if (auto write = dyn_cast<WriteOp>(op)) {
      isPlain &= !write.getAtomic() &&
                 llvm::any_of(write.getSubscripts(),
                              [&](Value each) { return hasDim(each, dim); });
    }
  });
  if (!isPlain)
    return;
  for (IotaOp iota : iotas) {
    ImplicitLocOpBuilder builder(iota.getLoc(), iota);
    Integer last = Integer(builder, size) - iota.getType().getDimSize(0);
    iota.getOriginMutable().assign(last.max(0).min(iota.getOrigin()));
  }
}

/// The dynamic size that a count of tiles covers, or null.
static Value findSize(OpFoldResult count) {
  auto value = dyn_cast<Value>(count);
  auto cast = value ? value.getDefiningOp<arith::IndexCastOp>() : nullptr;
  auto tiles =
      cast ? cast.getIn().getDefiningOp<arith::CeilDivUIOp>() : nullptr;
  return tiles ? tiles.getLhs() : Value();
}

static void shiftLastTiles(LaunchOp launch) {
  KernelOp kernel = getKernel(launch);
  if (!kernel || !mayRepeatRows(launch, kernel))
    return;
  for (auto items : kernel.getOps<scf::ForallOp>())
    if (auto dims = items->getAttrOfType<OverAttr>(kWorkDimsAttrName))
      for (auto [dim, count] :
           llvm::zip(dims.getDims(), items.getMixedUpperBound()))
        if (Value size = findSize(count))
          tryShift(items, dim, size);
}

namespace {
struct ShiftLastTiles
    : mlir::kgen::impl::ShiftLastTilesPassBase<ShiftLastTiles> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      llvm::for_each(op.getOps<LaunchOp>(), shiftLastTiles);
  }
};
} // namespace
