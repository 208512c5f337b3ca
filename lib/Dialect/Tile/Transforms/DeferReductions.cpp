#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "LoopCarried.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_DEFERREDUCTIONSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The type of a state that each thread keeps for itself. Without a layout, as
/// on the CPU, each element of the input has one.
static Type getPartialType(Type input, Type result) {
  auto tensor = dyn_cast<RankedTensorType>(input);
  if (!tensor || !isa<LayoutAttr>(tensor.getEncoding()))
    return input;
  SmallVector<SpreadAttr> spreads;
  for (SpreadAttr spread : getLayout(input).getSpreads()) {
    SmallVector<Digit> digits(spread.getDigits());
    if (getTileSize(result, spread.getDim()) == 1)
      llvm::erase_if(digits, [](Digit digit) { return digit.isRegister(); });
    if (!digits.empty())
      spreads.push_back(
          SpreadAttr::get(input.getContext(), spread.getDim(), digits));
  }
  return getTileType(LayoutAttr::get(input.getContext(), spreads),
                     tensor.getElementType());
}

/// The product that rescales a running sum before each step, or null. Scaling
/// each partial sum comes to the same.
static arith::MulFOp getRescaling(ReduceOp reduce) {
  auto product = reduce.getInits().front().getDefiningOp<arith::MulFOp>();
  bool isSum = llvm::hasNItems(*reduce.getBody(), 2) &&
               isa<arith::AddFOp>(reduce.getBody()->front());
  return isSum && product && product->hasOneUse() ? product : nullptr;
}

static void defer(ReduceOp reduce) {
  arith::MulFOp rescaling = getRescaling(reduce);
  SmallVector<SmallVector<OpResult>> nests;
  for (auto [init, result] : llvm::zip(reduce.getInits(), reduce.getResults()))
    nests.push_back(
        getAccumulatingNest(rescaling ? rescaling.getLhs() : init, result));
  Type shape =
      getPartialType(reduce.getInputs().front().getType(), reduce.getType(0));
  if (nests.front().empty() || shape == reduce.getType(0) ||
      llvm::any_of(nests, [&](ArrayRef<OpResult> nest) {
        return nest.size() != nests.front().size();
      }))
    return;

  auto outermost = cast<scf::ForOp>(nests.front().back().getOwner());
  OpBuilder builder(outermost);
  builder.setInsertionPointAfter(outermost);
  auto finish = cast<ReduceOp>(builder.clone(*reduce));
  builder.setInsertionPoint(outermost);
  for (auto [part, nest] : llvm::enumerate(nests)) {
    OpOperand &identity = *outermost.getTiedLoopInit(nest.back());
    nest.back().replaceAllUsesWith(finish.getResult(part));
    finish.getInputsMutable()[part].set(nest.back());
    finish.getInitsMutable()[part].set(identity.get());
    identity.set(broadcastLike(builder, identity.get(), shape));

    Type type = identity.get().getType();
    reduce.getResult(part).setType(type);
    for (OpResult result : nest) {
      result.setType(type);
      cast<scf::ForOp>(result.getOwner())
          .getRegionIterArg(result.getResultNumber())
          .setType(type);
    }
  }
  if (rescaling) {
    builder.setInsertionPoint(rescaling);
    rescaling.getRhsMutable().set(
        broadcastLike(builder, rescaling.getRhs(), shape));
    rescaling.getResult().setType(shape);
  }
}

namespace {
struct DeferReductions : tile::impl::DeferReductionsPassBase<DeferReductions> {
  void runOnOperation() override {
    SmallVector<ReduceOp> reductions;
    getOperation().walk([&](ReduceOp op) { reductions.push_back(op); });
    llvm::for_each(reductions, defer);
  }
};
} // namespace
