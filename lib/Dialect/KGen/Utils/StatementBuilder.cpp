#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;

IndexRanges mlir::kgen::getIndexRanges(Operation *op) {
  IndexRanges ranges;
  if (auto names = op->getAttrOfType<ArrayAttr>("indices"))
    for (auto [name, size] : llvm::zip_equal(names, op->getOperands()))
      ranges.push_back({cast<StringAttr>(name), size});
  else
    for (Value size : getTensorSizes(op->getResult(0)))
      ranges.push_back({"i", size});
  return ranges;
}

DenseSet<Value> mlir::kgen::findDependencies(Operation *op,
                                             StatementOp statement) {
  DenseSet<Value> found;
  for (SmallVector<Operation *> pending{op}; !pending.empty();) {
    Operation *next = pending.pop_back_val();
    next->walk([&](Operation *user) {
      for (Value value : user->getOperands()) {
        Operation *owner = value.getParentRegion()->getParentOp();
        if (statement->isAncestor(owner) && !next->isAncestor(owner) &&
            found.insert(value).second && value.getDefiningOp())
          pending.push_back(value.getDefiningOp());
      }
    });
  }
  return found;
}

Value StatementBuilder::convert(Value value, Type type) {
  return createOrFold<ConvertOp>(type, value);
}

Value StatementBuilder::load(Value tensor, ValueRange subscripts) {
  return LoadOp::create(*this, getElementTypeOrSelf(tensor), tensor,
                        subscripts);
}

StatementOp StatementBuilder::define(const Twine &name,
                                     ArrayRef<IndexRange> ranges,
                                     ElementFn element) {
  SmallVector<StringRef> names;
  SmallVector<Value> sizes;
  SmallVector<int64_t> shape;
  for (auto [index, size] : ranges) {
    names.push_back(index);
    sizes.push_back(size);
    shape.push_back(getConstantIntValue(size).value_or(ShapedType::kDynamic));
  }
  auto statement =
      StatementOp::create(*this, RankedTensorType::get(shape, getI64Type()),
                          getStringAttr(name), getStrArrayAttr(names), sizes);
  InsertionGuard guard(*this);
  Block *body = createBlock(&statement.getBodyRegion());
  for (Value size : sizes)
    body->addArgument(size.getType(), getLoc());
  Value value = element(body->getArguments());
  YieldOp::create(*this, value, Value());
  statement.getResult().setType(statement.getType().clone(value.getType()));
  return statement;
}

StatementOp StatementBuilder::store(const Twine &name,
                                    ArrayRef<IndexRange> ranges,
                                    ElementFn element) {
  StatementOp statement = define(name, ranges, element);
  statement->setAttr(kStoredAttrName, getUnitAttr());
  return statement;
}

StatementOp StatementBuilder::fill(const Twine &name,
                                   ArrayRef<IndexRange> ranges, Type type,
                                   int64_t value) {
  return define(name, ranges,
                [&](ValueRange) { return convert(constant(value), type); });
}

StatementOp StatementBuilder::copy(const Twine &name, Value tensor, Type type) {
  return define(name, getIndexRanges(tensor.getDefiningOp()),
                [&](ValueRange at) { return convert(load(tensor, at), type); });
}

Value StatementBuilder::reduce(Combiner combiner, IndexRange range,
                               function_ref<Term(Integer index)> term) {
  auto reduction = ReduceOp::create(*this, getI64Type(), combiner,
                                    getStrArrayAttr(range.name), range.size);
  InsertionGuard guard(*this);
  Block *body =
      createBlock(&reduction.getBodyRegion(), {}, getI64Type(), getLoc());
  auto [value, filter] = term(wrap(body->getArgument(0)));
  YieldOp::create(*this, value, filter);
  reduction.getResult().setType(value.getType());
  return reduction;
}

SmallVector<Value> StatementBuilder::evaluate(Block &body, ValueRange indices) {
  IRMapping values;
  values.map(body.getArguments(), indices);
  Operation *last = body.getTerminator();
  for (Operation &op : body.without_terminator()) {
    if (isa<SendOp>(op))
      last = &op;
    else
      clone(op, values);
  }
  return llvm::map_to_vector(last->getOperands(), [&](Value operand) {
    return values.lookupOrDefault(operand);
  });
}

SmallVector<Value> StatementBuilder::delinearize(Value flat, ValueRange sizes) {
  SmallVector<Value> indices(sizes.size(), flat);
  for (size_t dim = sizes.size(); dim-- > 1;) {
    Integer rest = wrap(indices[dim]);
    indices[dim] = rest.apply<ModOp>(sizes[dim]);
    indices[dim - 1] = rest.apply<FloorDivOp>(sizes[dim]);
  }
  return indices;
}

Integer StatementBuilder::linearize(ValueRange indices, ValueRange sizes) {
  if (indices.empty())
    return constant(0);
  Integer flat = wrap(indices.front());
  for (auto [index, size] : llvm::drop_begin(llvm::zip_equal(indices, sizes)))
    flat = flat * size + index;
  return flat;
}

Integer StatementBuilder::multiply(ValueRange sizes) {
  Integer product = constant(1);
  for (Value size : sizes)
    product = wrap(size) * product;
  return product;
}

/// Moves the arithmetic behind a size in front of the statement that uses it.
static void hoistSize(Value size, StatementOp statement) {
  Operation *op = size.getDefiningOp();
  if (!op || !statement->isProperAncestor(op))
    return;
  for (Value operand : op->getOperands())
    hoistSize(operand, statement);
  op->moveBefore(statement);
}

LoadOp mlir::kgen::outline(Operation *op, const Twine &name) {
  auto statement = op->getParentOfType<StatementOp>();
  if (isa<ReduceOp>(op))
    for (Value size : op->getOperands())
      hoistSize(size, statement);
  SmallVector<Block *> enclosing;
  for (Operation *each = op; each != statement; each = each->getParentOp())
    enclosing.insert(enclosing.begin(), each->getBlock());

  DenseSet<Value> needed = findDependencies(op, statement);
  SmallVector<Value> indices;
  IndexRanges ranges;
  for (Block *block : enclosing) {
    for (auto [index, range] : llvm::zip_equal(
             block->getArguments(), getIndexRanges(block->getParentOp()))) {
      if (!needed.contains(index))
        continue;
      hoistSize(range.size, statement);
      indices.push_back(index);
      ranges.push_back(range);
    }
  }

  StatementBuilder builder(statement);
  builder.setLoc(op->getLoc());
  Value outlined = builder.define(name, ranges, [&](ValueRange own) {
    IRMapping mapping;
    mapping.map(indices, own);
    for (Block *block : enclosing)
      for (Operation &each : *block)
        if (each.getNumResults() == 1 && needed.contains(each.getResult(0)))
          builder.clone(each, mapping);
    return builder.clone(*op, mapping)->getResult(0);
  });
  return IRRewriter(op).replaceOpWithNewOp<LoadOp>(
      op, op->getResult(0).getType(), outlined, indices);
}
