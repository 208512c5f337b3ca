#include "OperatorEmitter.h"

#include "ExpressionEmitter.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "Limits.h"
#include "Scatters.h"
#include "mlir/IR/Iterators.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

namespace {

class OperatorEmitter {
public:
  OperatorEmitter(const Definition &definition, SourceFile &source,
                  OperatorOp op)
      : definition(definition), source(source), scope{source, definition, op},
        builder(OpBuilder::atBlockEnd(op.getBody())) {}

  LogicalResult emit();

private:
  LogicalResult checkBareName(StringRef name);
  LogicalResult emitInput(const TensorDeclaration &input);
  LogicalResult checkOutput(const TensorDeclaration &output);
  LogicalResult checkUpdated(const TensorDeclaration &input,
                             const TensorDeclaration &output, ValueRange sizes);
  LogicalResult checkTarget(const Statement &statement,
                            const TensorDeclaration *output);
  LogicalResult checkScatter(const Statement &statement,
                             const TensorDeclaration *output);
  Value emitZeros(const TensorDeclaration &output);
  StatementOp emitElements(const Statement &statement,
                           const TensorDeclaration *output, Type assumed);
  LogicalResult emitStatement(const Statement &statement);
  LogicalResult emitOutput(const TensorDeclaration &output);

  bool isAssigned(StringRef name) const {
    Value value = scope.values.lookup(name);
    return value && isa<ScatterOp, StatementOp>(value.getDefiningOp());
  }

  Location locate(StringRef place) {
    return source.getLocation(place, builder.getContext());
  }

  const Definition &definition;
  SourceFile &source;
  Scope scope;
  OpBuilder builder;
};

} // namespace

static const TensorDeclaration *findTensor(ArrayRef<TensorDeclaration> tensors,
                                           StringRef name) {
  const auto *tensor =
      llvm::find_if(tensors, [&](const TensorDeclaration &each) {
        return each.name == name;
      });
  return tensor == tensors.end() ? nullptr : tensor;
}

static RankedTensorType getUnsizedType(size_t rank, Type element) {
  return RankedTensorType::get(SmallVector<int64_t>(rank, ShapedType::kDynamic),
                               element);
}

/// A value that is read without brackets cannot share its name with an axis.
LogicalResult OperatorEmitter::checkBareName(StringRef name) {
  if (scope.sizes.findAxis(name))
    return source.error(name, quote(name) + " is the name of an axis already");
  return success();
}

LogicalResult OperatorEmitter::emitInput(const TensorDeclaration &input) {
  if (input.shape.empty() && failed(checkBareName(input.name)))
    return failure();
  SmallVector<Value> sizes;
  for (const Expr *size : input.shape)
    if (!sizes.emplace_back(scope.sizes.emit(*size)))
      return failure();
  Type element = getStorageType(input.type, builder.getContext());
  Location loc = locate(input.name);
  Value &value = scope.values[input.name];
  if (input.isScalar)
    value = ScalarOp::create(builder, loc, element, input.name);
  else
    value = InputOp::create(builder, loc, getUnsizedType(sizes.size(), element),
                            input.name, sizes);
  return success();
}

LogicalResult OperatorEmitter::checkOutput(const TensorDeclaration &output) {
  if (output.isScalar)
    return source.error(output.name, "output " + quote(output.name) +
                                         " cannot be passed by value; give it "
                                         "the shape []");
  SmallVector<Value> sizes;
  for (const Expr *size : output.shape)
    if (!sizes.emplace_back(scope.sizes.emit(*size)))
      return failure();
  const TensorDeclaration *input = findTensor(definition.inputs, output.name);
  return input ? checkUpdated(*input, output, sizes) : success();
}

LogicalResult OperatorEmitter::checkUpdated(const TensorDeclaration &input,
                                            const TensorDeclaration &output,
                                            ValueRange sizes) {
  std::string subject = quote(output.name) + " is updated in place";
  if (input.isScalar)
    return source.error(input.name, subject + ", so it cannot be passed by "
                                              "value; give it the shape []");
  if (input.type != output.type || input.shape.size() != sizes.size())
    return source.error(output.name,
                        subject + ", so it needs the same dtype and shape as "
                                  "an input and as an output");
  ValueRange before = getTensorSizes(scope.values.lookup(input.name));
  for (auto [dimension, size] : llvm::enumerate(sizes))
    scope.sizes.requireSame(
        before[dimension], size, output.name,
        llvm::formatv("{0}, and has dimension {1} as an input and as an output",
                      subject, dimension));
  return success();
}

LogicalResult OperatorEmitter::checkTarget(const Statement &statement,
                                           const TensorDeclaration *output) {
  StringRef name = statement.target;
  bool isInput = findTensor(definition.inputs, name);
  if (isInput && !output)
    return source.error(name, "cannot assign to the input " + quote(name) +
                                  "; to update it in place, list it in "
                                  "'outputs' too");
  if (!isInput && !statement.update.empty() && !statement.isScatter)
    return source.error(statement.update,
                        quote(statement.update) + " updates in place, so " +
                            quote(name) +
                            " must be in both 'inputs' and 'outputs'");
  if (isAssigned(name))
    return source.error(name, quote(name) + " is assigned twice");
  if (output && output->shape.size() != statement.subscripts.size())
    return source.error(
        name, llvm::formatv("'{0}' has rank {1}, but {2} subscript(s)", name,
                            output->shape.size(), statement.subscripts.size()));
  if (statement.isScatter)
    return checkScatter(statement, output);
  return statement.indices.empty() ? checkBareName(name) : success();
}

LogicalResult OperatorEmitter::checkScatter(const Statement &statement,
                                            const TensorDeclaration *output) {
  if (!output)
    return source.error(statement.target,
                        "a target whose subscripts are not distinct indices is "
                        "a scatter, which needs a shape; list " +
                            quote(statement.target) + " in 'outputs'");
  if (statement.update == "*=" || statement.update == "/=")
    return source.error(statement.update,
                        "a scatter takes '=', '+=' or '-=', but not " +
                            quote(statement.update));
  if (statement.indices.size() > kMaxRank)
    return source.tooMany(statement.indices[kMaxRank], "indices in a scatter",
                          kMaxRank);
  return success();
}

Value OperatorEmitter::emitZeros(const TensorDeclaration &output) {
  IndexRanges ranges;
  for (const Expr *size : output.shape)
    ranges.push_back({"i", scope.sizes.emit(*size)});
  // The statement that sends the elements is the last op.
  StatementBuilder zeros(&scope.op.getBody()->back());
  return zeros.fill(output.name + ".zeros", ranges,
                    getStorageType(output.type, builder.getContext()));
}

/// Gives null after an error. An intermediate that reads itself has the
/// narrowest type that gives no wider one when it is `assumed`.
StatementOp OperatorEmitter::emitElements(const Statement &statement,
                                          const TensorDeclaration *output,
                                          Type assumed) {
  // The op's type and sizes follow from its body, so that comes first.
  ExpressionEmitter expression(scope, statement, assumed);
  Region body;
  if (failed(expression.emitBody(body, output ? assumed : nullptr)))
    return nullptr;
  Type element = cast<YieldOp>(body.front().back()).getValue().getType();
  if (expression.readsItself() && element != assumed)
    return emitElements(statement, output, element);
  FailureOr<SmallVector<Value>> ranges = inferRanges(
      statement, output, expression.getBareSubscripts(), scope.sizes, source);
  if (failed(ranges))
    return nullptr;

  auto op = StatementOp::create(
      builder, locate(statement.target),
      getUnsizedType(ranges->size(), element), statement.target,
      builder.getStrArrayAttr(statement.indices), *ranges);
  op.getBodyRegion().takeBody(body);
  Type written = expression.findWrittenType(*statement.value);
  scope.writtenTypes[statement.target] = written;
  if (succeeded(expression.resolve(op)))
    return op;
  op.erase();
  return nullptr;
}

LogicalResult OperatorEmitter::emitStatement(const Statement &statement) {
  const TensorDeclaration *output =
      findTensor(definition.outputs, statement.target);
  if (failed(checkTarget(statement, output)))
    return failure();
  StatementOp op =
      emitElements(statement, output,
                   output ? getStorageType(output->type, builder.getContext())
                          : builder.getI1Type());
  if (!op)
    return failure();
  Value result = op;
  if (statement.isScatter) {
    Value old = scope.values.lookup(statement.target);
    result = emitScatter(op, old ? old : emitZeros(*output),
                         !statement.update.empty());
  }
  scope.values[statement.target] = result;
  return success();
}

LogicalResult OperatorEmitter::emitOutput(const TensorDeclaration &output) {
  if (!isAssigned(output.name)) {
    SmallVector<StringRef> intermediates;
    for (const Statement &statement : definition.statements)
      if (!findTensor(definition.outputs, statement.target))
        intermediates.push_back(statement.target);
    return source.error(output.name, "output " + quote(output.name) +
                                         " is never assigned" +
                                         suggest(output.name, intermediates));
  }
  OutputOp::create(builder, locate(output.name), output.name,
                   scope.values.lookup(output.name));
  return success();
}

LogicalResult OperatorEmitter::emit() {
  if (failed(scope.sizes.declareAxes(definition.axes)))
    return failure();
  for (const TensorDeclaration &input : definition.inputs)
    if (failed(emitInput(input)))
      return failure();
  for (const TensorDeclaration &output : definition.outputs)
    if (failed(checkOutput(output)))
      return failure();
  for (const Statement &statement : definition.statements)
    if (failed(emitStatement(findIndices(statement, scope))))
      return failure();
  for (const TensorDeclaration &output : definition.outputs)
    if (failed(emitOutput(output)))
      return failure();
  return success();
}

/// Erases the operands that folding has left behind.
static void eraseUnusedScalars(OperatorOp op) {
  op.getBodyRegion().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *nested) {
        if (!isa<StatementOp>(nested) && isOpTriviallyDead(nested))
          nested->erase();
      });
}

OwningOpRef<ModuleOp>
mlir::kgen::frontend::emitOperator(const Definition &definition,
                                   SourceFile &source, MLIRContext &context) {
  Location loc = source.getLocation(definition.name, &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto op = OperatorOp::create(builder, loc, definition.name);
  op.getBodyRegion().emplaceBlock();
  if (failed(OperatorEmitter(definition, source, op).emit()))
    return nullptr;
  eraseUnusedScalars(op);
  return module;
}
