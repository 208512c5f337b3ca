#include "OutsideTerms.h"

#include "Arithmetic.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

namespace {

class OutsideTerms {
public:
  OutsideTerms(const VaryingRange &range, Value extent,
               const Paddings &paddings)
      : range(range), extent(extent), paddings(paddings),
        reduction(cast<ReduceOp>(range.index.getOwner()->getParentOp())),
        builder(reduction->getBlock(), ++reduction->getIterator()),
        b(builder, reduction.getLoc()), start(range.start), stop(range.stop) {}

  LogicalResult add();

private:
  /// What a value of the body is at every index outside; null if that varies.
  Value get(Value value);
  Value compute(Operation *op);
  Value getZero(Type type) { return b.convert(b.integer(0), type); }

  LogicalResult narrow(Value condition);
  Value combine(Value term);
  Value addExponentials(Value lhs, Value rhs);

  const VaryingRange &range;
  Value extent;
  const Paddings &paddings;
  ReduceOp reduction;
  OpBuilder builder;
  Arithmetic b;
  /// The range, less what the filter's own bounds exclude.
  Value start, stop;
  DenseMap<Value, Value> known;
};

} // namespace

static bool isZero(Value value) {
  if (!value)
    return false;
  // Some stored types have no constants.
  if (auto convert = value.getDefiningOp<ConvertOp>())
    return isZero(convert.getValue());
  return matchPattern(value, m_Zero()) || matchPattern(value, m_AnyZeroFloat());
}

Value OutsideTerms::get(Value value) {
  if (!reduction.getBodyRegion().isAncestor(value.getParentRegion()))
    return value;
  if (isa<BlockArgument>(value))
    return {};
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Value result = compute(value.getDefiningOp());
  return known[value] = result;
}

Value OutsideTerms::compute(Operation *op) {
  Type type = op->getResult(0).getType();
  auto isOutside = [&](LoadOp load) {
    return load && llvm::is_contained(load.getSubscripts(), range.index);
  };
  if (isOutside(dyn_cast<LoadOp>(op)))
    return getZero(type);
  if (Padding padding = paddings.lookup(op->getResult(0));
      isOutside(padding.load))
    return get(padding.border) ? b.convert(get(padding.border), type) : Value();
  if (auto inner = dyn_cast<ReduceOp>(op))
    return inner.getCombiner() == Combiner::Sum &&
                   isZero(get(inner.getBody()->back().getOperand(0)))
               ? getZero(type)
               : Value();

  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value each) { return get(each); });
  if (llvm::is_contained(operands, Value())) {
    bool vanishes = isa<arith::MulFOp, arith::MulIOp, arith::AndIOp>(op)
                        ? llvm::any_of(operands, isZero)
                        : isa<arith::SelectOp>(op) && isZero(operands[1]) &&
                              isZero(operands[2]);
    return vanishes ? getZero(type) : Value();
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  SmallVector<Value> folded;
  return succeeded(builder.tryFold(copy, folded)) && !folded.empty()
             ? folded.front()
             : copy->getResult(0);
}

/// Takes a condition that is a bound on the index into the range.
LogicalResult OutsideTerms::narrow(Value condition) {
  std::optional<LinearForm> form = LinearForm::match(condition);
  int64_t slope = form ? form->terms.lookup(range.index) : 0;
  if (std::abs(slope) != 1)
    return failure();
  form->terms.erase(range.index);
  Value rest = b.integer(form->constant);
  for (auto [term, coefficient] : form->terms) {
    if (!get(term))
      return failure();
    Value near = b.minimum(b.maximum(get(term), b.integer(-LinearForm::kFar)),
                           b.integer(LinearForm::kFar));
    rest = b.add(rest, b.multiply(near, b.integer(coefficient)));
  }
  if (slope > 0)
    start = b.maximum(start, b.negate(rest));
  else
    stop = b.minimum(stop, b.add(rest, b.integer(1)));
  return success();
}

Value OutsideTerms::addExponentials(Value lhs, Value rhs) {
  Value top = b.maximum(lhs, rhs);
  Value ratio = b.create<math::ExpOp>(b.subtract(b.minimum(lhs, rhs), top));
  return b.select(
      b.compare("==", b.create<math::AbsFOp>(top), b.real(INFINITY)), top,
      b.add(top, b.create<math::LogOp>(b.add(ratio, b.real(1)))));
}

/// The result over the whole range, if some of it is outside.
Value OutsideTerms::combine(Value term) {
  auto countBetween = [&](Value low, Value high) {
    auto clamp = [&](Value end) {
      return b.minimum(b.maximum(end, low), high);
    };
    return b.promote(b.subtract(clamp(stop), clamp(start)), term);
  };
  Value zero = b.integer(0);
  Value count = b.add(countBetween(b.integer(-INT64_MAX), zero),
                      countBetween(extent, b.integer(INT64_MAX)));
  switch (reduction.getCombiner()) {
  case Combiner::Sum:
    return b.add(reduction, b.multiply(term, count));
  case Combiner::Prod:
    return b.multiply(reduction, b.applyBinary("**", term, count));
  case Combiner::Max:
    return b.maximum(reduction, term);
  case Combiner::Min:
    return b.minimum(reduction, term);
  case Combiner::Any:
    return b.applyBinary("|", reduction, term);
  case Combiner::All:
    return b.applyBinary("&", reduction, term);
  case Combiner::LogSumExp:
    return addExponentials(reduction,
                           b.add(term, b.create<math::LogOp>(count)));
  case Combiner::Mean: {
    Value inside = countBetween(zero, extent);
    Value total = b.select(inside, b.multiply(reduction, inside), zero);
    return b.applyBinary("/", b.add(total, b.multiply(term, count)),
                         b.add(inside, count));
  }
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    break;
  }
  llvm_unreachable("a position has no closed form");
}

LogicalResult OutsideTerms::add() {
  Combiner combiner = reduction.getCombiner();
  if (combiner == Combiner::ArgMax || combiner == Combiner::ArgMin)
    return failure();
  auto uses = llvm::to_vector(llvm::make_pointer_range(reduction->getUses()));
  auto yield = cast<YieldOp>(reduction.getBody()->back());
  Value term = get(yield.getValue());
  if ((combiner == Combiner::Sum && isZero(term)) ||
      isZero(get(yield.getFilter())))
    return success();
  if (!term || reduction.getIndices().size() > 1)
    return failure();

  SmallVector<Value> conditions;
  splitConjunction(yield.getFilter(), conditions);
  Value counts = b.boolean(true);
  for (Value condition : conditions) {
    if (llvm::is_contained(range.tests, condition) ||
        (!get(condition) && succeeded(narrow(condition))))
      continue;
    // A mean would have to count the terms that pass inside.
    if (!get(condition) || combiner == Combiner::Mean)
      return failure();
    counts = b.applyBinary("&", counts, get(condition));
  }
  Value leaves = b.applyBinary("|", b.compare("<", start, b.integer(0)),
                               b.compare(">", stop, extent));
  for (Value needed : {leaves, b.compare("<", start, stop)})
    counts = b.applyBinary("&", counts, needed);
  Value whole = b.select(counts, combine(term), reduction);
  for (OpOperand *use : uses)
    use->set(whole);
  return success();
}

LogicalResult frontend::addOutsideTerms(const VaryingRange &range, Value extent,
                                        const Paddings &paddings) {
  auto reduction = cast<ReduceOp>(range.index.getOwner()->getParentOp());
  // A filter that folded away is false.
  if (matchPattern(reduction.getBody()->back().getOperand(1), m_Zero()))
    return success();
  return OutsideTerms(range, extent, paddings).add();
}
