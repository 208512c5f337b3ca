#include "RawOperands.h"

#include "Boxes.h"
#include "Coarsen.h"
#include "Recompute.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// A load with this many of the operand's elements for each of its own, as a
/// group's scales have, costs the consumers little.
constexpr int64_t kLeastSharing = 8;

static Value copySlice(MmaOp mma) {
  IRMapping scalars;
  SetVector<Operation *> slice = *getCheapSlice(mma.getLhs());
  for (Operation *op : slice)
    if (!isa<ShapedType>(op->getResult(0).getType()))
      scalars.map(op->getResult(0), op->getResult(0));
  ImplicitLocOpBuilder builder(mma.getLoc(), mma);
  return Recomputer(builder, getLayout(mma.getLhs().getType()), scalars)
      .get(mma.getLhs());
}

SmallVector<Value> tile::exposeRawOperands(MmaOp mma,
                                           ProgressionAnalysis &analysis) {
  auto type = cast<ShapedType>(mma.getLhs().getType());
  auto mask = mma.getLhs().getDefiningOp<arith::SelectOp>();
  bool isCopy =
      (mask ? mask.getTrueValue() : mma.getLhs()).getDefiningOp<LoadOp>();
  // An operand that lasts through a loop is better computed once.
  if (type.getElementTypeBitWidth() != 16 || isCopy ||
      mma.getLhs().getParentBlock() != mma->getBlock())
    return {};
  Value copy = copySlice(mma);
  coarsenLoads(copy);

  SmallVector<Value> boxes;
  SetVector<Operation *> slice = *getCheapSlice(copy);
  for (Operation *op : slice) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load || getTileDims(load.getType()).size() < 2)
      continue;
    bool isSmall =
        cast<ShapedType>(load.getType()).getNumElements() * kLeastSharing <
        type.getNumElements();
    std::optional<Box> box = isSmall ? std::nullopt : matchBox(load, analysis);
    if (box && getTileSize(load.getType(), box->outerDim) %
                       SharedType::kSwizzleLines ==
                   0)
      boxes.push_back(load);
    else if (!isSmall)
      return {};
  }
  if (!boxes.empty())
    mma.getLhsMutable().set(copy);
  // The slot is acquired before the first of them.
  llvm::sort(boxes, [](Value a, Value b) {
    return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
  });
  return boxes;
}
