#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::kgen;
using utils::IteratorType;

KernelBuilder::KernelBuilder(KernelOp kernel)
    : ImplicitLocOpBuilder(kernel.getLoc(), kernel.getContext()),
      kernel(kernel) {
  setInsertionPointToEnd(kernel.getBody());
  for (IotaOp iota : kernel.getOps<IotaOp>())
    iotas[iota.getDim()] = iota;
}

KernelBuilder::KernelBuilder(KernelOp kernel, const TileSizes &tileSizes,
                             Operation *before)
    : KernelBuilder(kernel) {
  this->tileSizes = &tileSizes;
  setInsertionPoint(before);
}

IotaOp KernelBuilder::addDim(StringRef name, OpFoldResult size, int64_t hint) {
  StringAttr dim = getStringAttr(name);
  for (int suffix = 2; iotas.contains(dim); ++suffix)
    dim = getStringAttr(name + Twine(suffix));
  auto dynamicSize = dyn_cast<Value>(size);
  auto type = RankedTensorType::get(
      dynamicSize ? ShapedType::kDynamic : *getConstantIntValue(size),
      getI64Type(), OverAttr::get(getContext(), dim));

  InsertionGuard guard(*this);
  if (iotas.empty())
    setInsertionPointToStart(kernel.getBody());
  else
    setInsertionPointAfter(iotas.back().second);
  return iotas[dim] = IotaOp::create(
             *this, type, dynamicSize,
             dynamicSize ? getI64IntegerAttr(hint) : IntegerAttr(), Value());
}

Value KernelBuilder::getSize(IotaOp iota) {
  if (iota.getSize())
    return iota.getSize();
  return arith::ConstantIntOp::create(*this, iota.getExpectedSize(), 64);
}

Dims KernelBuilder::unite(ValueRange values) const {
  Dims dims;
  for (StringAttr dim : llvm::make_first_range(iotas))
    if (llvm::any_of(values, [&](Value value) { return hasDim(value, dim); }))
      dims.push_back(dim);
  return dims;
}

RankedTensorType KernelBuilder::getType(ArrayRef<StringAttr> dims,
                                        Type element) const {
  auto shape = llvm::map_to_vector(dims, [&](StringAttr dim) {
    return tileSizes ? tileSizes->at(dim)
                     : getIota(dim).getType().getDimSize(0);
  });
  return RankedTensorType::get(shape, element,
                               OverAttr::get(getContext(), dims));
}

Value KernelBuilder::getConstant(Type type, double value) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(*this, getFloatAttr(type, value));
  return arith::ConstantIntOp::create(*this, type, static_cast<int64_t>(value));
}

Value KernelBuilder::makeEmpty(ArrayRef<StringAttr> dims, Type element) {
  SmallVector<Value> dynamicSizes;
  for (StringAttr dim : dims)
    if (Value size = getIota(dim).getSize(); size && !tileSizes)
      dynamicSizes.push_back(
          arith::IndexCastOp::create(*this, getIndexType(), size));
  return tensor::EmptyOp::create(*this, getType(dims, element), dynamicSizes);
}

Value KernelBuilder::makeFilled(ArrayRef<StringAttr> dims, Value element) {
  return linalg::FillOp::create(*this, element,
                                makeEmpty(dims, element.getType()))
      .getResult(0);
}

SmallVector<AffineMap> KernelBuilder::getMaps(ArrayRef<StringAttr> loops,
                                              ValueRange inputs,
                                              ValueRange outputs) {
  SmallVector<AffineMap> maps;
  for (Value operand : llvm::concat<Value>(inputs, outputs)) {
    auto positions = llvm::map_to_vector(getDims(operand), [&](StringAttr dim) {
      return static_cast<unsigned>(llvm::find(loops, dim) - loops.begin());
    });
    maps.push_back(AffineMap::getMultiDimMapWithTargets(loops.size(), positions,
                                                        getContext()));
  }
  return maps;
}

Value KernelBuilder::map(ValueRange operands, Type element, ElementFn body) {
  SmallVector<Value> tensors = llvm::filter_to_vector(
      operands, [](Value value) { return isa<TensorType>(value.getType()); });
  if (tensors.empty())
    return body(*this, operands);

  Dims dims = unite(tensors);
  Value empty = makeEmpty(dims, element);
  auto buildBody = [&](OpBuilder &nested, Location loc, ValueRange arguments) {
    ImplicitLocOpBuilder builder(loc, nested);
    auto elements = llvm::map_to_vector(operands, [&](Value operand) {
      auto *found = llvm::find(tensors, operand);
      return found == tensors.end() ? operand
                                    : arguments[found - tensors.begin()];
    });
    linalg::YieldOp::create(builder, body(builder, elements));
  };
  return linalg::GenericOp::create(
             *this, empty.getType(), tensors, empty,
             getMaps(dims, tensors, empty),
             SmallVector<IteratorType>(dims.size(), IteratorType::parallel),
             buildBody)
      .getResult(0);
}

Value KernelBuilder::convert(Value value, Type element) {
  if (getElementTypeOrSelf(value) == element)
    return value;
  return map(value, element, [&](ImplicitLocOpBuilder &builder, ValueRange in) {
    return builder.createOrFold<ConvertOp>(element, in.front());
  });
}

Value KernelBuilder::compare(arith::CmpIPredicate predicate, Value lhs,
                             Value rhs) {
  return map({lhs, rhs}, getI1Type(),
             [&](ImplicitLocOpBuilder &builder, ValueRange in) {
               return arith::CmpIOp::create(builder, predicate, in[0], in[1]);
             });
}

Value KernelBuilder::compare(arith::CmpFPredicate predicate, Value lhs,
                             Value rhs) {
  return map({lhs, rhs}, getI1Type(),
             [&](ImplicitLocOpBuilder &builder, ValueRange in) {
               return arith::CmpFOp::create(builder, predicate, in[0], in[1]);
             });
}

Value KernelBuilder::read(Value source, ValueRange subscripts) {
  return ReadOp::create(
      *this, getType(unite(subscripts), getElementTypeOrSelf(source)), source,
      subscripts);
}

Value KernelBuilder::mask(Value value, ValueRange conditions, ValueRange along,
                          Value fill) {
  SmallVector<Value> operands{value};
  llvm::append_range(operands, llvm::concat<Value>(conditions, along));
  return MaskOp::create(*this, getType(unite(operands), fill.getType()), value,
                        conditions, along, fill);
}

static bool isAlong(StringAttr dim, ValueRange along) {
  return llvm::any_of(along, [&](Value iota) { return hasDim(iota, dim); });
}

static Dims getRemainingDims(Dims dims, ValueRange along) {
  llvm::erase_if(dims, [&](StringAttr dim) { return isAlong(dim, along); });
  return dims;
}

ValueRange KernelBuilder::reduce(ValueRange inputs, ValueRange identities,
                                 ValueRange along, MergeFn merge) {
  Dims loops = unite(inputs);
  auto inits = llvm::map_to_vector(identities, [&](Value identity) {
    return makeFilled(getRemainingDims(loops, along), identity);
  });
  auto iterators = llvm::map_to_vector(loops, [&](StringAttr dim) {
    return isAlong(dim, along) ? IteratorType::reduction
                               : IteratorType::parallel;
  });
  auto buildBody = [&](OpBuilder &nested, Location loc, ValueRange arguments) {
    ImplicitLocOpBuilder builder(loc, nested);
    linalg::YieldOp::create(builder,
                            merge(builder, arguments.take_front(inputs.size()),
                                  arguments.drop_front(inputs.size())));
  };
  return linalg::GenericOp::create(*this, TypeRange(ValueRange(inits)), inputs,
                                   inits, getMaps(loops, inputs, inits),
                                   iterators, buildBody)
      .getResults();
}

linalg::ContractOp KernelBuilder::contract(Value lhs, Value rhs,
                                           ValueRange along) {
  SmallVector<Value> inputs{lhs, rhs};
  Dims loops = unite(inputs);
  Type sum =
      getElementTypeOrSelf(lhs).isInteger() ? Type(getI64Type()) : getF32Type();
  Value zeros = makeFilled(getRemainingDims(loops, along), getConstant(sum, 0));
  return linalg::ContractOp::create(
      *this, zeros.getType(), inputs, zeros,
      getAffineMapArrayAttr(getMaps(loops, inputs, zeros)));
}

/// The op that computes all that a Linalg body yields, if there is just one.
static Operation *getOnlyOp(linalg::GenericOp generic) {
  Block *body = generic.getBody();
  if (!llvm::hasNItems(*body, 2) ||
      !llvm::equal(body->front().getResults(), body->back().getOperands()))
    return nullptr;
  return &body->front();
}

MappedOp mlir::kgen::getMappedOp(Value value) {
  Operation *op = value.getDefiningOp();
  if (op && op->hasTrait<OpTrait::Elementwise>())
    return {op, op->getOperands()};
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  if (!generic || generic.getNumReductionLoops() > 0 || !getOnlyOp(generic))
    return {};
  MappedOp mapped{getOnlyOp(generic), {}};
  for (Value operand : mapped.op->getOperands())
    mapped.operands.push_back(
        operand.getParentBlock() == generic.getBody()
            ? generic->getOperand(cast<BlockArgument>(operand).getArgNumber())
            : operand);
  return mapped;
}

Dims mlir::kgen::getReducedDims(Operation *op) {
  Dims dims;
  if (isa<linalg::GenericOp, linalg::ContractOp>(op))
    for (Value operand : op->getOperands())
      for (StringAttr dim : getDims(operand))
        if (!hasDim(op->getResult(0), dim) && !llvm::is_contained(dims, dim))
          dims.push_back(dim);
  return dims;
}

Operation *mlir::kgen::getMergeOp(Operation *reduction) {
  auto generic = dyn_cast_or_null<linalg::GenericOp>(reduction);
  return generic && generic.getNumReductionLoops() > 0 ? getOnlyOp(generic)
                                                       : nullptr;
}

void mlir::kgen::splitConjunction(Value condition,
                                  SmallVectorImpl<Value> &conjuncts) {
  MappedOp mapped = getMappedOp(condition);
  if (mapped.is<arith::AndIOp>() && conjuncts.size() < 16)
    for (Value operand : mapped.operands)
      splitConjunction(operand, conjuncts);
  else if (!llvm::is_contained(conjuncts, condition))
    conjuncts.push_back(condition);
}
