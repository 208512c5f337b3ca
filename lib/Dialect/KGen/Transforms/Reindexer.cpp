#include "Reindexer.h"

#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::kgen;

SmallVector<Value> mlir::kgen::getIdentities(Operation *reduction) {
  return llvm::map_to_vector(
      cast<linalg::LinalgOp>(reduction).getDpsInits(),
      [](Value init) { return init.getDefiningOp<linalg::FillOp>().value(); });
}

SmallVector<Value> mlir::kgen::copyBody(OpBuilder &builder,
                                        linalg::GenericOp generic,
                                        ValueRange arguments,
                                        IRMapping &outer) {
  Block *body = generic.getBody();
  outer.map(body->getArguments(), arguments);
  for (Operation &op : body->without_terminator())
    builder.clone(op, outer);
  return llvm::map_to_vector(body->back().getOperands(), [&](Value yielded) {
    return outer.lookupOrDefault(yielded);
  });
}

bool mlir::kgen::hasReductions(KernelOp kernel) {
  return llvm::any_of(kernel.getOps(), [](Operation &op) {
    return !getReducedDims(&op).empty();
  });
}

void mlir::kgen::eraseDeadOps(KernelOp kernel) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*kernel.getBody())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

static bool isScalar(Operation &op) {
  return op.getNumResults() == 1 && !isa<TensorType>(op.getResult(0).getType());
}

bool Reindexer::accepts(KernelOp kernel) {
  return llvm::all_of(kernel.getOps(), [](Operation &op) {
    return isScalar(op) ||
           isa<CentreOp, IotaOp, MaskOp, ReadOp, WriteOp, linalg::ContractOp,
               linalg::FillOp, linalg::GenericOp, tensor::EmptyOp>(op);
  });
}

/// Moves the kernel's body to `old`, and copies back what depends on no index.
static KernelOp empty(KernelOp kernel, Region &old, IRMapping &values) {
  old.takeBody(kernel.getBodyRegion());
  Block &body = kernel.getBodyRegion().emplaceBlock();
  for (BlockArgument argument : old.getArguments())
    values.map(argument,
               body.addArgument(argument.getType(), argument.getLoc()));
  for (Operation &op : old.front())
    if (isScalar(op))
      body.push_back(op.clone(values));
  return kernel;
}

Reindexer::Reindexer(KernelOp kernel) : builder(empty(kernel, old, values)) {}

void Reindexer::keep(IotaOp iota) {
  OpFoldResult size = builder.getI64IntegerAttr(iota.getExpectedSize());
  if (iota.getSize())
    size = values.lookup(iota.getSize());
  Value kept = builder.addDim(iota.getDim(), size, iota.getExpectedSize());
  kept.getDefiningOp()->setDiscardableAttrs(
      iota->getDiscardableAttrDictionary());
  substitute(iota, kept);
  reduceAlong(iota.getDim(), kept);
}

Value Reindexer::get(Value value) {
  if (!values.contains(value))
    values.map(value.getDefiningOp()->getResults(),
               rebuild(value.getDefiningOp()));
  return values.lookup(value);
}

SmallVector<Value> Reindexer::getAll(ValueRange range) {
  return llvm::map_to_vector(range, [&](Value value) { return get(value); });
}

Value Reindexer::rebuildMask(MaskOp mask) {
  auto along = llvm::map_to_vector(
      builder.unite(getAll(mask.getAlong())),
      [&](StringAttr dim) -> Value { return builder.getIota(dim); });
  Value value = get(mask.getValue());
  SmallVector<Value> conditions = getAll(mask.getConditions());
  builder.setLoc(mask.getLoc());
  return builder.mask(value, conditions, along, get(mask.getFill()));
}

SmallVector<Value> Reindexer::rebuildLinalg(linalg::LinalgOp op) {
  SmallVector<Value> inputs = getAll(op.getDpsInputs());
  SmallVector<Value> along;
  for (StringAttr dim : getReducedDims(op))
    llvm::append_range(along, reduced.at(dim));
  builder.setLoc(op.getLoc());
  auto generic = dyn_cast<linalg::GenericOp>(*op);
  if (!generic) {
    linalg::ContractOp contract = builder.contract(inputs[0], inputs[1], along);
    copyPrecision(op, contract);
    return {contract.getResult(0)};
  }
  if (along.empty())
    return {builder.map(inputs, getElementTypeOrSelf(generic.getType(0)),
                        [&](ImplicitLocOpBuilder &nested, ValueRange elements) {
                          return copyBody(nested, generic, elements, values)[0];
                        })};
  return builder.reduce(
      inputs, getAll(getIdentities(op)), along,
      [&](ImplicitLocOpBuilder &nested, ValueRange a, ValueRange b) {
        return copyBody(nested, generic,
                        llvm::to_vector(llvm::concat<Value>(a, b)), values);
      });
}

SmallVector<Value> Reindexer::rebuild(Operation *op) {
  if (auto mask = dyn_cast<MaskOp>(op))
    return {rebuildMask(mask)};
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return rebuildLinalg(structured);

  // A read or a centre has the dimensions of its operands.
  SmallVector<Value> operands = getAll(op->getOperands());
  Value result = builder.clone(*op, values)->getResult(0);
  result.setType(
      builder.getType(builder.unite(operands), getElementTypeOrSelf(result)));
  return {result};
}

void Reindexer::rewrite(WriteOp write) {
  SmallVector<Value> operands = getAll(write->getOperands());
  builder.setLoc(write.getLoc());
  Value value = operands.front();
  // Subscripts may no longer show the order in which to broadcast the value.
  if (getDims(value).size() < builder.unite(operands).size()) {
    operands.erase(operands.begin() + 1);
    value = builder.map(
        operands, getElementTypeOrSelf(value),
        [](ImplicitLocOpBuilder &, ValueRange in) { return in.front(); });
  }
  builder.clone(*write, values)->setOperand(0, value);
}

void Reindexer::rewriteWrites() {
  for (WriteOp write : getOld().getOps<WriteOp>())
    rewrite(write);
}
