#include "KGen/Dialect/Tile/IR/Team.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static Type addLayout(Type type, LayoutAttr chosen) {
  if (getDims(type).empty())
    return type;
  MLIRContext *context = type.getContext();
  auto spreads = llvm::map_to_vector(getDims(type), [&](StringAttr dim) {
    SpreadAttr spread = chosen.lookup(dim);
    return spread ? spread
                  : SpreadAttr::get(context, dim,
                                    Digit::registers(getTileSize(type, dim)));
  });
  return cast<RankedTensorType>(type).cloneWithEncoding(
      LayoutAttr::get(context, spreads));
}

static LogicalResult assign(Value value, LayoutAttr chosen) {
  for (StringAttr dim : getDims(value))
    if (SpreadAttr spread = chosen.lookup(dim);
        spread &&
        countPositions(spread.getDigits()) != getTileSize(value.getType(), dim))
      return emitError(value.getLoc())
             << "the layout covers " << countPositions(spread.getDigits())
             << " elements along " << dim << ", but the tile has "
             << getTileSize(value.getType(), dim);
  value.setType(addLayout(value.getType(), chosen));
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    if (auto elements = dyn_cast<DenseElementsAttr>(constant.getValue()))
      constant.setValueAttr(
          elements.reshape(cast<ShapedType>(value.getType())));
  return success();
}

namespace {
struct AssignLayouts : tile::impl::AssignLayoutsPassBase<AssignLayouts> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto chosen =
        dyn_cast_or_null<LayoutAttr>(kernel->removeAttr(kLayoutAttrName));
    if (!chosen)
      chosen = LayoutAttr::get(&getContext(), {});

    WalkResult result = kernel.walk([&](Block *block) {
      SmallVector<Value> values(block->getArguments());
      for (Operation &op : *block)
        llvm::append_range(values, op.getResults());
      for (Value value : values)
        if (failed(assign(value, chosen)))
          return WalkResult::interrupt();
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();

    if (GridAttr grid = kernel.getGridAttr())
      kernel.setGridAttr(GridAttr::get(
          &getContext(), grid.getBlocks(),
          std::max(chosen.countThreads() / getTeamBlocks(kernel), kWarpSize),
          grid.getCluster(), grid.getSharedBytes()));
  }
};
} // namespace
