#include "Coarsen.h"

#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "Recompute.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The spread of every second position, if the lowest digit is even.
static std::optional<SmallVector<Digit>> halve(SmallVector<Digit> digits) {
  llvm::erase_if(digits, [](Digit digit) { return digit.size == 1; });
  if (digits.empty() || digits.back().size % 2 != 0)
    return std::nullopt;
  digits.back() = {digits.back().size / 2, digits.back().stride * 2};
  if (digits.back().size == 1)
    digits.pop_back();
  return digits;
}

/// The load's layout with one position for each run of equal subscripts.
static LayoutAttr getCoarseLayout(LoadOp load) {
  ProgressionAnalysis analysis;
  SmallVector<SpreadAttr> spreads;
  for (SpreadAttr spread : getLayout(load.getType()).getSpreads()) {
    auto isConstantFor = [&](int64_t width) {
      return llvm::all_of(load.getSubscripts(), [&](Value subscript) {
        auto run = analysis.get(subscript, spread.getDim(), width);
        return run && run->step == 0;
      });
    };
    SmallVector<Digit> digits(spread.getDigits());
    for (int64_t width = 2; halve(digits) && isConstantFor(width); width *= 2)
      digits = *halve(digits);
    if (!digits.empty())
      spreads.push_back(
          SpreadAttr::get(load.getContext(), spread.getDim(), digits));
  }
  return LayoutAttr::get(load.getContext(), spreads);
}

/// The first index of each run.
static Value sample(ImplicitLocOpBuilder &builder, tile::IotaOp iota,
                    LayoutAttr coarse) {
  StringAttr dim = getTileDims(iota.getType()).front();
  Type index = iota.getOrigin().getType();
  Type type = getTileType(coarse.project(dim), index);
  if (!coarse.lookup(dim))
    return iota.getOrigin();
  int64_t grain = getTileSize(iota.getType(), dim) / getTileSize(type, dim);
  if (grain == 1)
    return iota;
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, index, value);
  };
  Value steps = arith::MulIOp::create(
      builder, tile::IotaOp::create(builder, type, constant(0)),
      broadcastLike(builder, constant(grain), type));
  return arith::AddIOp::create(
      builder, broadcastLike(builder, iota.getOrigin(), type), steps);
}

static void coarsen(LoadOp load) {
  LayoutAttr coarse = getCoarseLayout(load);
  if (coarse == getLayout(load.getType()))
    return;
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  IRMapping known;
  SetVector<Operation *> slice = *getCheapSlice(load);
  for (Operation *op : slice) {
    if (auto iota = dyn_cast<tile::IotaOp>(op))
      known.map(iota.getResult(), sample(builder, iota, coarse));
    else if (op != load && !isa<ShapedType>(op->getResult(0).getType()))
      known.map(op->getResult(0), op->getResult(0));
  }
  Value few = Recomputer(builder, coarse, known).get(load);
  load.replaceAllUsesWith(
      RepeatOp::create(builder, load.getType(), few).getResult());
  load.erase();
}

void tile::coarsenLoads(Value operand) {
  // Users come first, since no `tile.repeat` can be recomputed.
  SetVector<Operation *> slice = topologicalSort(*getCheapSlice(operand));
  for (Operation *op : llvm::reverse(slice))
    if (auto load = dyn_cast<LoadOp>(op))
      coarsen(load);
}
