#include "KGen/Dialect/Tile/IR/TileOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/Utils/InferIntRangeCommon.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/TileOps.cpp.inc"

void TileDialect::registerTileOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}

Value tile::broadcastLike(OpBuilder &builder, Value value, Type like) {
  return builder.createOrFold<BroadcastOp>(
      value.getLoc(), withElementType(like, getElementTypeOrSelf(value)),
      value);
}

Value tile::skipBroadcasts(Value value) {
  while (auto broadcast = value.getDefiningOp<BroadcastOp>())
    value = broadcast.getSource();
  return value;
}

static ConstantIntRanges rangeBelow(int64_t count, unsigned width = 64) {
  return ConstantIntRanges::fromUnsigned(APInt(width, 0),
                                         APInt(width, count - 1));
}

void BlockIdOp::inferResultRanges(ArrayRef<ConstantIntRanges>,
                                  SetIntRangeFn setRange) {
  setRange(getResult(), rangeBelow(getCountAttr().getInt()));
}

void ClusterRankOp::inferResultRanges(ArrayRef<ConstantIntRanges>,
                                      SetIntRangeFn setRange) {
  setRange(getResult(), rangeBelow(getCountAttr().getInt()));
}

void tile::IotaOp::inferResultRanges(ArrayRef<ConstantIntRanges> operands,
                                     SetIntRangeFn setRange) {
  ConstantIntRanges steps =
      rangeBelow(getType().getDimSize(0), getType().getElementTypeBitWidth());
  setRange(getResult(), intrange::inferAdd({operands.front(), steps}));
}

void BroadcastOp::inferResultRanges(ArrayRef<ConstantIntRanges> operands,
                                    SetIntRangeFn setRange) {
  if (getElementTypeOrSelf(getType()).isInteger())
    setRange(getResult(), operands.front());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getSource().getType() == getType())
    return getSource();
  if (Attribute constant = adaptor.getSource()) {
    if (auto splat = dyn_cast<SplatElementsAttr>(constant))
      constant = splat.getSplatValue<Attribute>();
    if (isa<FloatAttr, IntegerAttr>(constant))
      return DenseElementsAttr::get(cast<ShapedType>(getType()), constant);
  }
  if (auto inner = getSource().getDefiningOp<BroadcastOp>()) {
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  return {};
}

static LogicalResult verifyBroadcast(Operation *op, Type from, Type to) {
  for (StringAttr dim : getTileDims(from))
    if (getTileSize(from, dim) != getTileSize(to, dim))
      return op->emitOpError()
             << "cannot broadcast " << from << " to " << to << " along " << dim;
  return success();
}

LogicalResult BroadcastOp::verify() {
  return verifyBroadcast(*this, getSource().getType(), getType());
}

template <typename AccessOp>
static LogicalResult verifyAccess(AccessOp op) {
  size_t rank = op.getMemory().getType().getRank();
  if (op.getSubscripts().size() != rank || op.getInBounds().size() != rank)
    return op.emitOpError()
           << "needs " << rank << " subscripts, and as many flags in in_bounds";
  for (Type subscript : op.getSubscripts().getTypes())
    if (failed(verifyBroadcast(op, subscript, op.getValue().getType())))
      return failure();
  return success();
}

LogicalResult tile::LoadOp::verify() { return verifyAccess(*this); }

LogicalResult StoreOp::verify() { return verifyAccess(*this); }

LogicalResult tile::ReduceOp::verify() {
  size_t parts = getInputs().size();
  if (parts == 0 || getBody()->getNumArguments() != 2 * parts)
    return emitOpError() << "needs a body that takes two states of " << parts
                         << " parts";
  return success();
}
