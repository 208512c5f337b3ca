// Unpacks tiled Linalg into arithmetic on whole tiles, and drops the dimensions
// whose tile has one element.

#include "KGen/Conversion/Passes.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTLINALGTOTILEPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The rows of the kernel's products, or null unless tensor cores run them.
static StringAttr findRows(KernelOp kernel) {
  if (auto fragments =
          kernel->getAttrOfType<tile::LayoutAttr>(tile::kFragmentsAttrName))
    return fragments.getSpreads().front().getDim();
  auto cores =
      kernel->getAttrOfType<tile::TensorCoresAttr>(tile::kTensorCoresAttrName);
  return cores ? cores.getRows() : StringAttr();
}

namespace {

class TileEmitter {
public:
  explicit TileEmitter(KernelOp kernel)
      : builder(kernel.getLoc(), kernel.getContext()), rows(findRows(kernel)) {}

  /// Emits the tile form of the ops of `source` at the end of `target`.
  LogicalResult convert(Block &source, Block &target);

  IRMapping values;

private:
  LogicalResult convert(Operation *op);
  Type getTileType(Type type) const;
  Type getLoopType(linalg::LinalgOp op) const;
  Value getLike(Value value, Type like) {
    return tile::broadcastLike(builder, values.lookupOrDefault(value), like);
  }
  SmallVector<Value> lookupAll(ValueRange range) {
    return llvm::map_to_vector(
        range, [&](Value value) { return values.lookupOrDefault(value); });
  }
  Value convertElements(Value value, Type element) {
    return builder.createOrFold<ConvertOp>(
        tile::withElementType(value.getType(), element), value);
  }

  void emitElementwise(linalg::GenericOp op);
  void emitReduction(linalg::GenericOp op);
  Value emitProducts(linalg::ContractOp op);
  Value emitMma(linalg::ContractOp op);
  void emitWrite(WriteOp write);
  Value emitMask(MaskOp mask);
  LogicalResult emitStructure(Operation *op);

  ImplicitLocOpBuilder builder;
  StringAttr rows;
};

} // namespace

static Type getTileType(ArrayRef<StringAttr> dims, ArrayRef<int64_t> shape,
                        Type element) {
  Dims kept;
  SmallVector<int64_t> keptShape;
  for (auto [dim, size] : llvm::zip(dims, shape)) {
    if (size == 1)
      continue;
    kept.push_back(dim);
    keptShape.push_back(size);
  }
  if (kept.empty())
    return element;
  return RankedTensorType::get(keptShape, element,
                               OverAttr::get(element.getContext(), kept));
}

Type TileEmitter::getTileType(Type type) const {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? ::getTileType(getDims(type), tensor.getShape(),
                                tensor.getElementType())
                : type;
}

/// A tile with an element for each point of an op's loops.
Type TileEmitter::getLoopType(linalg::LinalgOp op) const {
  Dims dims(op.getNumLoops());
  for (auto [operand, map] :
       llvm::zip(op->getOperands(), op.getIndexingMapsArray()))
    for (auto [position, dim] : llvm::enumerate(getDims(operand)))
      dims[map.getDimPosition(position)] = dim;
  return ::getTileType(dims, op.getStaticLoopRanges(),
                       getElementTypeOrSelf(op->getResult(0)));
}

void TileEmitter::emitElementwise(linalg::GenericOp op) {
  Type shape = getTileType(op.getType(0));
  values.map(op.getRegionInputArgs(), lookupAll(op.getDpsInputs()));
  for (Operation &scalar : op.getBody()->without_terminator()) {
    auto operands = llvm::map_to_vector(
        scalar.getOperands(), [&](Value each) { return getLike(each, shape); });
    Operation *clone = builder.clone(scalar, values);
    clone->setOperands(operands);
    Value result = clone->getResult(0);
    if (!operands.empty())
      result.setType(tile::withElementType(shape, result.getType()));
  }
  for (auto [result, yielded] :
       llvm::zip(op.getResults(), op.getBody()->back().getOperands()))
    values.map(result, getLike(yielded, shape));
}

void TileEmitter::emitReduction(linalg::GenericOp op) {
  Type shape = getLoopType(op);
  auto inputs = llvm::map_to_vector(
      op.getDpsInputs(), [&](Value input) { return getLike(input, shape); });
  SmallVector<Value> inits = lookupAll(op.getDpsInits());
  auto reduce = tile::ReduceOp::create(builder, TypeRange(ValueRange(inits)),
                                       inputs, inits);
  op.getRegion().cloneInto(&reduce.getCombiner(), values);
  Operation *yield = &reduce.getBody()->back();
  IRRewriter(yield).replaceOpWithNewOp<tile::YieldOp>(yield,
                                                      yield->getOperands());
  values.map(op.getResults(), reduce.getResults());
}

template <typename FloatOp, typename IntegerOp>
static Value combine(ImplicitLocOpBuilder &builder, ValueRange pair) {
  if (getElementTypeOrSelf(pair[0]).isInteger())
    return IntegerOp::create(builder, pair[0], pair[1]);
  return FloatOp::create(builder, pair[0], pair[1]);
}

Value TileEmitter::emitProducts(linalg::ContractOp op) {
  Type shape = getLoopType(op);
  Type sum = getElementTypeOrSelf(shape);
  auto factors = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return tile::broadcastLike(
        builder, convertElements(values.lookup(input), sum), shape);
  });
  Value products = combine<arith::MulFOp, arith::MulIOp>(builder, factors);
  Value init = values.lookup(op.getOutputs().front());
  auto reduce = tile::ReduceOp::create(builder, init.getType(), products, init);

  OpBuilder::InsertionGuard guard(builder);
  Block *merge = builder.createBlock(&reduce.getCombiner(), {}, {sum, sum},
                                     {op.getLoc(), op.getLoc()});
  tile::YieldOp::create(builder, combine<arith::AddFOp, arith::AddIOp>(
                                     builder, merge->getArguments()));
  return reduce.getResult(0);
}

Value TileEmitter::emitMma(linalg::ContractOp op) {
  SmallVector<Value> operands = lookupAll(op.getInputs());
  OperandTypes types(op);
  operands = {convertElements(operands[0], types.lhs),
              convertElements(operands[1], types.rhs)};
  if (!hasDim(operands[0], rows))
    std::swap(operands[0], operands[1]);
  Value init = values.lookup(op.getOutputs().front());
  return tile::MmaOp::create(builder, init.getType(), operands[0], operands[1],
                             init);
}

static SmallVector<bool> getUnproven(ValueRange subscripts) {
  return SmallVector<bool>(subscripts.size(), false);
}

void TileEmitter::emitWrite(WriteOp write) {
  // A statement's indices, which are its subscripts, come in the kernel's
  // order.
  llvm::MapVector<StringAttr, int64_t> shape;
  for (Value subscript : write.getSubscripts())
    for (StringAttr dim : getDims(subscript))
      shape[dim] = tile::getTileSize(subscript.getType(), dim);
  Value value = values.lookupOrDefault(write.getValue());
  if (shape.size() > getDims(write.getValue()).size())
    value = tile::broadcastLike(
        builder, value,
        ::getTileType(llvm::to_vector(llvm::make_first_range(shape)),
                      llvm::to_vector(llvm::make_second_range(shape)),
                      builder.getI1Type()));
  tile::StoreOp::create(builder, value, values.lookup(write.getDestination()),
                        lookupAll(write.getSubscripts()),
                        getUnproven(write.getSubscripts()),
                        write.getAtomicAttr());
}

Value TileEmitter::emitMask(MaskOp mask) {
  Type shape = getTileType(mask.getType());
  Value value = getLike(mask.getValue(), shape);
  Value isLive;
  for (Value condition : mask.getConditions())
    isLive = isLive ? arith::AndIOp::create(builder, isLive,
                                            getLike(condition, shape))
                    : getLike(condition, shape);
  return isLive ? arith::SelectOp::create(builder, isLive, value,
                                          getLike(mask.getFill(), shape))
                : value;
}

/// Copies scalar code, loops and their terminators.
LogicalResult TileEmitter::emitStructure(Operation *op) {
  Operation *clone = builder.cloneWithoutRegions(*op, values);
  for (Value result : clone->getResults())
    result.setType(getTileType(result.getType()));
  OpBuilder::InsertionGuard guard(builder);
  for (auto [source, target] : llvm::zip(op->getRegions(), clone->getRegions()))
    if (failed(convert(source.front(), target.emplaceBlock())))
      return failure();
  return success();
}

LogicalResult TileEmitter::convert(Operation *op) {
  builder.setLoc(op->getLoc());
  if (isa<CentreOp>(op) || (isa<IotaOp>(op) && !cast<IotaOp>(op).getOrigin()))
    return op->emitOpError("must be tiled first");
  if (!isa<linalg::LinalgOp, tensor::EmptyOp, IotaOp, ReadOp, WriteOp, MaskOp>(
          op))
    return emitStructure(op);

  auto define = [&](Value tile) { values.map(op->getResult(0), tile); };
  TypeSwitch<Operation *>(op)
      .Case([&](linalg::GenericOp generic) {
        generic.getNumReductionLoops() > 0 ? emitReduction(generic)
                                           : emitElementwise(generic);
      })
      .Case([&](linalg::ContractOp contract) {
        define(rows ? emitMma(contract) : emitProducts(contract));
      })
      .Case([&](linalg::FillOp fill) {
        define(getLike(fill.value(), getTileType(fill.getType(0))));
      })
      .Case([&](IotaOp iota) {
        Type type = getTileType(iota.getType());
        Value origin = values.lookup(iota.getOrigin());
        define(isa<ShapedType>(type)
                   ? tile::IotaOp::create(builder, type, origin)
                   : origin);
      })
      .Case([&](ReadOp read) {
        define(tile::LoadOp::create(builder, getTileType(read.getType()),
                                    values.lookup(read.getSource()),
                                    lookupAll(read.getSubscripts()),
                                    getUnproven(read.getSubscripts())));
      })
      .Case([&](WriteOp write) { emitWrite(write); })
      .Case([&](MaskOp mask) { define(emitMask(mask)); });
  return success();
}

LogicalResult TileEmitter::convert(Block &source, Block &target) {
  for (BlockArgument argument : source.getArguments())
    values.map(argument, target.addArgument(getTileType(argument.getType()),
                                            argument.getLoc()));
  builder.setInsertionPointToEnd(&target);
  for (Operation &op : source)
    if (failed(convert(&op)))
      return failure();
  return success();
}

namespace {
struct ConvertLinalgToTile
    : mlir::kgen::impl::ConvertLinalgToTilePassBase<ConvertLinalgToTile> {
  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      Region body;

      if (failed(TileEmitter(kernel).convert(*kernel.getBody(),
                                             body.emplaceBlock())))
        return signalPassFailure();
      kernel.getBodyRegion().takeBody(body);
    }
  }
};
} // namespace
