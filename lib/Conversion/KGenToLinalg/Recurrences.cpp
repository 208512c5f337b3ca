// A serial scan's state is the last few elements, and then the step's operands.
// A prefix uses only the former, and an input only the latter.

#include "Recurrences.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;

Type mlir::kgen::getComputeType(Type type) {
  Builder builder(type.getContext());
  if (type.isFloat())
    return type.isF64() ? type : builder.getF32Type();
  return type.isInteger(1) ? type : builder.getI64Type();
}

Value mlir::kgen::scanFromZeros(KernelBuilder &builder, Value step,
                                ArrayRef<Value> state, bool isSerial,
                                KernelBuilder::MergeFn merge) {
  StringAttr dim = getDims(step).front();
  SmallVector<Value> like(state), inputs, inits;
  like.push_back(step);
  Dims others = builder.unite(like);
  llvm::erase(others, dim);
  like = {step};
  for (StringAttr other : others)
    like.push_back(builder.getIota(other));

  for (Value part : state) {
    Type type = getElementTypeOrSelf(part);
    like.push_back(part);
    inputs.push_back(
        builder.map(like, type, [](ImplicitLocOpBuilder &, ValueRange all) {
          return all.back();
        }));
    like.pop_back();
    inits.push_back(builder.makeFilled(others, builder.getConstant(type, 0)));
  }
  auto scan = ScanOp::create(builder, TypeRange(ValueRange(inputs)),
                             TypeRange(ValueRange(inits)), inputs, inits,
                             dim.getValue(), /*reverse=*/false,
                             /*exclusive=*/false, isSerial);
  Block &body = scan.getCombiner().emplaceBlock();
  for (Value part : llvm::concat<const Value>(state, state))
    body.addArgument(getElementTypeOrSelf(part), builder.getLoc());
  auto nested = ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), &body);
  MergedOp::create(nested,
                   merge(nested, body.getArguments().take_front(state.size()),
                         body.getArguments().drop_front(state.size())));
  return scan.getPrefixes().front();
}

static Value buildSerial(KernelBuilder &builder, const RecurrenceTerms &terms) {
  const Recurrence &recurrence = terms.recurrence;
  Value element = terms.body.back().getOperand(0);
  Type wide = getComputeType(element.getType());
  int64_t order = recurrence.getOrder();

  SmallVector<Value> state(order, builder.getConstant(wide, 0)), operands;
  IRMapping values;
  for (Operation &op : terms.body.without_terminator()) {
    if (!recurrence.feeds(op) || isa<EarlierOp>(op))
      continue;
    for (Value operand : op.getOperands()) {
      if (recurrence.feeds(operand) || values.contains(operand))
        continue;
      Value outside = terms.lookup(operand);
      values.map(operand, outside);
      if (!isa<TensorType>(outside.getType()))
        continue;
      operands.push_back(operand);
      state.push_back(outside);
    }
  }

  auto step = [&](ImplicitLocOpBuilder &nested, ValueRange prefix,
                  ValueRange input) {
    values.map(operands, input.drop_front(order));
    for (Operation &op : terms.body.without_terminator()) {
      if (auto read = dyn_cast<EarlierOp>(op))
        values.map(read.getResult(),
                   nested.createOrFold<ConvertOp>(
                       read.getType(), prefix[*Recurrence::getLag(read) - 1]));
      else if (recurrence.feeds(op))
        nested.clone(op, values);
    }
    SmallVector<Value> next = prefix;
    next.erase(next.begin() + order - 1);
    next.insert(next.begin(),
                nested.createOrFold<ConvertOp>(wide, values.lookup(element)));
    return next;
  };
  return builder.convert(scanFromZeros(builder,
                                       terms.lookup(recurrence.getStep()),
                                       state, /*isSerial=*/true, step),
                         element.getType());
}

Value mlir::kgen::buildRecurrence(KernelBuilder &builder,
                                  const RecurrenceTerms &terms) {
  Value element = terms.body.back().getOperand(0);
  if (!terms.recurrence.feeds(element))
    return terms.lookup(element);
  if (Value elements = tryBuildLinearRecurrence(builder, terms))
    return elements;
  auto statement = cast<StatementOp>(terms.body.getParentOp());
  bool isRounded = element.getType().isFloat() &&
                   element.getDefiningOp<ConvertOp>() != nullptr;
  remarkRefusal(statement.getLoc(),
                cast<KernelOp>(builder.getBlock()->getParentOp()).getSymName(),
                "parallel scan",
                "'" + statement.getName() + "' takes one step after another: " +
                    (isRounded
                         ? "it is rounded at every step; an intermediate is not"
                         : "it is not linear, or its lags are too long"));
  return buildSerial(builder, terms);
}
