#include "LineMasks.h"

#include "Boxes.h"
#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "Recompute.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static Value matchLineMask(MmaOp mma, ProgressionAnalysis &analysis) {
  auto mask = mma.getRhs().getDefiningOp<arith::SelectOp>();
  auto load =
      mask ? mask.getTrueValue().getDefiningOp<tile::LoadOp>() : nullptr;
  if (!load || !load->hasOneUse() || load->getBlock() != mma->getBlock() ||
      !getCheapSlice(mask) || Interior::match(mask.getCondition()) ||
      !matchPattern(skipBroadcasts(mask.getFalseValue()), m_PosZeroFloat()))
    return {};
  Value live = skipBroadcasts(mask.getCondition());
  std::optional<Box> box = matchBox(load, analysis);
  return mask->hasOneUse() && box && box->outerDim == mma.getSummedDim() &&
                 llvm::equal(getTileDims(live.getType()),
                             ArrayRef(box->outerDim))
             ? live
             : Value();
}

SmallVector<LineMask> tile::stripLineMasks(ArrayRef<MmaOp> products,
                                           ProgressionAnalysis &analysis) {
  // A lone product's operand may stay resident for later items.
  if (products.size() < 2)
    return {};
  SmallVector<LineMask> masks;
  for (MmaOp mma : products) {
    if (Value live = matchLineMask(mma, analysis)) {
      auto mask = mma.getRhs().getDefiningOp<arith::SelectOp>();
      IRRewriter(mask).replaceOp(mask, mask.getTrueValue());
      masks.push_back({mma, live});
    }
  }
  return masks;
}

void tile::clearLines(LineMask mask) {
  MmaOp mma = mask.product;
  Value matrix = mma.getRhs();
  auto type = cast<SharedType>(matrix.getType());
  int64_t lanes = std::gcd(type.getOuterSize(), kWarpSize);
  auto spread =
      SpreadAttr::get(mma.getContext(), type.getOuterDim(),
                      {Digit::threads(lanes, 1),
                       Digit::registers(type.getOuterSize() / lanes)});
  // The flags are loaded long before they are needed.
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(mma.getLoc(), mma->getBlock());
  Value live =
      Recomputer(builder, LayoutAttr::get(mma.getContext(), spread), {})
          .get(mask.live);
  builder.setInsertionPointAfterValue(matrix);
  mma.getRhsMutable().set(ClearLinesOp::create(builder, type, matrix, live));
}
