// With chunks of C steps, a recurrence `h[t]` that is linear in `h[t-1]`
// becomes
//
//   own[c,i]  = the recurrence within chunk c, from 0
//   gain[c,i] = the same without its constant terms, from 1
//   before[c] = own[c-1,C-1] + gain[c-1,C-1] * before[c-1]
//   h[t]      = own[c,i] + gain[c,i] * before[c], where c, i = divmod(t, C)
//
// A condition may exclude `before`, which may be NaN. So `paths`, which is
// `gain` with every factor 1, then says whether it counts.

#include "CutRecurrences.h"

#include "CutScans.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

class RecurrenceCutter {
public:
  RecurrenceCutter(StatementOp statement, const Recurrence &recurrence,
                   int64_t length)
      : statement(statement), recurrence(recurrence), builder(statement),
        type(statement.getType().getElementType()),
        position(recurrence.getStep().getArgNumber()), length(length) {}

  void run();

private:
  enum class Part { Own, Gain, Paths };

  /// A list with the step's entry replaced by `others`.
  template <typename T>
  SmallVector<T> replaceStep(SmallVector<T> all, ArrayRef<T> others) const {
    all.insert(all.erase(all.begin() + position), others.begin(), others.end());
    return all;
  }
  Value getFloat(double value) {
    return arith::ConstantOp::create(builder,
                                     builder.getFloatAttr(type, value));
  }
  Value readPrevious(ValueRange at, unsigned step);
  Value copyStep(Operation &op, Part part, IRMapping &values);
  Value buildLocal(Part part, ValueRange at);
  Value combine(ValueRange local, Value before);

  StatementOp statement;
  const Recurrence &recurrence;
  StatementBuilder builder;
  Type type;
  unsigned position;
  int64_t length;
  Value own, gain, paths;
};

} // namespace

Value RecurrenceCutter::readPrevious(ValueRange at, unsigned step) {
  SmallVector<Value> subscripts = at;
  subscripts[step] = builder.wrap(at[step]) - 1;
  return EarlierOp::create(builder, type, subscripts, at[step]);
}

/// Copies an op that earlier elements feed.
Value RecurrenceCutter::copyStep(Operation &op, Part part, IRMapping &values) {
  bool scales = isa<arith::MulFOp, arith::DivFOp, arith::NegFOp>(op);
  if (part == Part::Paths && scales)
    return values.lookup(
        op.getOperand(recurrence.feeds(op.getOperand(0)) ? 0 : 1));
  auto operands = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    bool isConstantTerm =
        !scales && operand.getType() == type && !recurrence.feeds(operand);
    return part != Part::Own && isConstantTerm
               ? getFloat(0)
               : values.lookupOrDefault(operand);
  });
  if (part == Part::Paths && isa<arith::SubFOp>(op))
    return arith::AddFOp::create(builder, operands[0], operands[1]);
  Operation *copy = builder.clone(op);
  copy->setOperands(operands);
  return copy->getResult(0);
}

Value RecurrenceCutter::buildLocal(Part part, ValueRange at) {
  Integer step = builder.wrap(at[position + 1]);
  SmallVector<Value> indices = at;
  indices.erase(indices.begin() + position);
  indices[position] = builder.wrap(at[position]) * length + step;
  Value previous = readPrevious(at, position + 1);
  if (part != Part::Own)
    previous = arith::AddFOp::create(builder, previous,
                                     builder.convert(step.equals(0), type));

  IRMapping values;
  values.map(statement.getBody()->getArguments(), indices);
  for (Operation &op : statement.getBody()->without_terminator()) {
    if (!recurrence.feeds(op))
      builder.clone(op, values);
    else
      values.map(op.getResult(0),
                 isa<EarlierOp>(op) ? previous : copyStep(op, part, values));
  }
  return values.lookupOrDefault(statement.getBody()->back().getOperand(0));
}

/// A gain may overflow while the elements are zero. If a factor itself is not
/// finite, `own` shows that.
Value RecurrenceCutter::combine(ValueRange local, Value before) {
  using arith::CmpFPredicate;
  Value factor = builder.load(gain, local);
  Value size = math::AbsFOp::create(builder, factor);
  Value largest = arith::ConstantFloatOp::create(
      builder, cast<FloatType>(type),
      APFloat::getLargest(cast<FloatType>(type).getFloatSemantics()));
  factor = math::CopySignOp::create(
      builder, arith::MinNumFOp::create(builder, size, largest), factor);
  Value carried = arith::MulFOp::create(builder, factor, before);
  if (paths)
    carried = arith::SelectOp::create(
        builder,
        arith::CmpFOp::create(builder, CmpFPredicate::UNE,
                              builder.load(paths, local), getFloat(0)),
        carried, getFloat(0));
  return arith::AddFOp::create(builder, builder.load(own, local), carried);
}

void RecurrenceCutter::run() {
  StringRef name = statement.getName();
  IndexRanges whole = getIndexRanges(statement);
  IndexRange chunks{"chunk", (builder.wrap(whole[position].size) + (length - 1))
                                 .apply<FloorDivOp>(length)};
  IndexRanges ranges = replaceStep<IndexRange>(
      whole, {chunks, {whole[position].name, builder.constant(length)}});
  auto defineLocal = [&](StringRef suffix, Part part) -> Value {
    return builder.define(name + suffix, ranges,
                          [&](ValueRange at) { return buildLocal(part, at); });
  };
  own = defineLocal(".own", Part::Own);
  gain = defineLocal(".gain", Part::Gain);
  if (llvm::any_of(statement.getOps<arith::SelectOp>(),
                   [&](Value choice) { return recurrence.feeds(choice); }))
    paths = defineLocal(".paths", Part::Paths);

  Value before = builder.define(
      name + ".before", replaceStep<IndexRange>(whole, chunks),
      [&](ValueRange at) {
        Value chunk = builder.wrap(at[position]) - 1;
        return combine(
            replaceStep<Value>(at, {chunk, builder.constant(length - 1)}),
            readPrevious(at, position));
      });
  Value joined = builder.define(name, whole, [&](ValueRange at) {
    Integer step = builder.wrap(at[position]);
    Value chunk = step.apply<FloorDivOp>(length);
    return combine(replaceStep<Value>(at, {chunk, step.apply<ModOp>(length)}),
                   builder.load(before, replaceStep<Value>(at, chunk)));
  });
  statement.replaceAllUsesWith(joined);
  statement.erase();
}

void mlir::kgen::cutRecurrenceIfFewLines(StatementOp statement) {
  std::optional<Recurrence> recurrence = Recurrence::match(statement);
  Type type = statement.getType().getElementType();
  if (!recurrence || !recurrence->isScan() || recurrence->getOrder() != 1 ||
      !(type.isF32() || type.isF64()) || !recurrence->isLinear())
    return;
  if (int64_t length = chooseChunkLength(statement.getSizes(),
                                         recurrence->getStep().getArgNumber()))
    RecurrenceCutter(statement, *recurrence, length).run();
}
