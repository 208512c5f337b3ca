#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;

#include "KGen/Dialect/KGen/IR/DefinitionOpsEnums.cpp.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/DefinitionOps.cpp.inc"

void KGenDialect::registerDefinitionOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/DefinitionOps.cpp.inc"
      >();
}

/// Checks that `sizes` describes the dimensions of `type`.
static LogicalResult verifySizes(Operation *op, ValueRange sizes,
                                 RankedTensorType type) {
  if (std::ssize(sizes) != type.getRank())
    return op->emitOpError()
           << "has " << sizes.size() << " sizes for a tensor of rank "
           << type.getRank();
  for (auto [size, extent] : llvm::zip(sizes, type.getShape())) {
    APInt constant;
    if (ShapedType::isStatic(extent) &&
        matchPattern(size, m_ConstantInt(&constant)) &&
        constant.getSExtValue() != extent)
      return op->emitOpError() << "has size " << constant.getSExtValue()
                               << " where its type has " << extent;
  }
  return success();
}

/// Checks the body of a statement or a reduction, and returns its terminator.
template <typename OpType>
static FailureOr<YieldOp> verifyIndexedBody(OpType op) {
  Block *body = op.getBody();
  size_t count = op.getSizes().size();
  if (op.getIndices().size() != count || body->getNumArguments() != count)
    return op.emitOpError()
           << "needs a name and a block argument for each of its " << count
           << " sizes";
  for (Type type : body->getArgumentTypes())
    if (!type.isSignlessInteger(64))
      return op.emitOpError() << "needs i64 indices, but has one of " << type;
  auto yield = body->empty() ? nullptr : dyn_cast<YieldOp>(body->back());
  if (!yield)
    return op.emitOpError("must end in 'kgen.yield'");
  return yield;
}

static void nameIndices(Region &body, ArrayAttr names,
                        OpAsmSetValueNameFn setName) {
  for (auto [index, name] :
       llvm::zip(body.getArguments(), names.getAsValueRange<StringAttr>()))
    setName(index, name);
}

LogicalResult OperatorOp::verifyRegions() {
  llvm::StringSet<> axes, arguments, results;
  auto declare = [](auto op, llvm::StringSet<> &names,
                    Type type) -> LogicalResult {
    if (!names.insert(op.getName()).second)
      return op.emitOpError() << "repeats the name '" << op.getName() << "'";
    if (!getRuntimeType(getElementTypeOrSelf(type)))
      return op.emitOpError() << "has the unsupported element type "
                              << getElementTypeOrSelf(type);
    return success();
  };
  for (Operation &op : *getBody()) {
    LogicalResult declared =
        TypeSwitch<Operation *, LogicalResult>(&op)
            .Case<AxisOp, DerivedAxisOp>(
                [&](auto axis) { return declare(axis, axes, axis.getType()); })
            .Case<InputOp, ScalarOp>([&](auto argument) {
              return declare(argument, arguments, argument.getType());
            })
            .Case([&](OutputOp output) {
              return declare(output, results, output.getValue().getType());
            })
            .Default([](Operation *) { return success(); });
    if (failed(declared))
      return failure();
  }
  return success();
}

LogicalResult InputOp::verify() {
  return verifySizes(*this, getSizes(), getType());
}

LogicalResult StatementOp::verifyRegions() {
  FailureOr<YieldOp> yield = verifyIndexedBody(*this);
  if (failed(yield) || failed(verifySizes(*this, getSizes(), getType())))
    return failure();
  if (yield->getFilter())
    return yield->emitOpError("may have a filter only in a reduction");
  Type element = yield->getValue().getType();
  if (element != getType().getElementType())
    return emitOpError() << "yields " << element << " for a tensor of "
                         << getType().getElementType();
  return success();
}

void StatementOp::getAsmBlockArgumentNames(Region &body,
                                           OpAsmSetValueNameFn setName) {
  nameIndices(body, getIndices(), setName);
}

static bool canCombine(Combiner combiner, Type term) {
  bool isFloat = term.isF32() || term.isF64();
  switch (combiner) {
  case Combiner::Any:
  case Combiner::All:
    return term.isSignlessInteger(1);
  case Combiner::Mean:
  case Combiner::LogSumExp:
    return isFloat;
  default:
    return isFloat || term.isSignlessInteger(64);
  }
}

LogicalResult ReduceOp::verifyRegions() {
  FailureOr<YieldOp> yield = verifyIndexedBody(*this);
  if (failed(yield))
    return failure();
  if (getSizes().empty())
    return emitOpError("needs at least one index");
  Type term = yield->getValue().getType();
  Combiner combiner = getCombiner();
  if (!canCombine(combiner, term))
    return emitOpError() << "cannot take the " << stringifyCombiner(combiner)
                         << " of " << term;
  bool isPosition =
      combiner == Combiner::ArgMax || combiner == Combiner::ArgMin;
  Type expected = isPosition ? IntegerType::get(getContext(), 64) : term;
  if (getType() != expected)
    return emitOpError() << "must give " << expected << ", not " << getType();
  return success();
}

void ReduceOp::getAsmBlockArgumentNames(Region &body,
                                        OpAsmSetValueNameFn setName) {
  nameIndices(body, getIndices(), setName);
}

LogicalResult LoadOp::verify() {
  int64_t rank = getSource().getType().getRank();
  if (std::ssize(getSubscripts()) != rank)
    return emitOpError() << "has " << getSubscripts().size()
                         << " subscripts for a tensor of rank " << rank;
  return success();
}
