// A step that is linear in the last L elements is an affine map of them, and
// such maps compose associatively. The map's coefficients come from carrying a
// linear form through the statement's arithmetic.
//
// A float coefficient of zero is not enough to drop an element, which may be
// NaN. So a coefficient may have a flag that says whether it exists.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Recurrences.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpFPredicate;

/// Larger states cost more to merge than a serial scan loses.
constexpr int64_t kMostParts = 12;

namespace {

/// `factor` is null if it never exists, and `exists` if it always does.
struct Coefficient {
  Value factor, exists;
};

/// The constant, which may be null, plus a multiple of the element at each lag.
struct Form {
  Value constant;
  SmallVector<Coefficient> lags;
};

class Lineariser {
public:
  Lineariser(KernelBuilder &builder, const RecurrenceTerms &terms, Type type)
      : builder(builder), terms(terms), type(type) {}

  /// Takes a value of the statement.
  Form getForm(Value value);

private:
  Form compute(Operation *op);
  Value apply(Operation *op, ValueRange operands);
  Form scale(Operation *op, unsigned side);
  Form add(Operation *op);
  Form select(arith::SelectOp op);

  Value orZero(Value value) {
    return value ? value : builder.getConstant(type, 0);
  }
  Value getExistence(Coefficient coefficient) {
    return coefficient.exists ? coefficient.exists
                              : builder.getConstant(builder.getI1Type(),
                                                    coefficient.factor ? 1 : 0);
  }

  KernelBuilder &builder;
  const RecurrenceTerms &terms;
  Type type;
  DenseMap<Value, Form> forms;
};

/// The L entries of a vector, the rows of an L by L matrix, and perhaps the
/// flags of that.
struct MapLayout {
  int64_t order;
  bool hasFlags;

  int64_t getFactor(int64_t row, int64_t column) const {
    return order + row * order + column;
  }
  int64_t getFlag(int64_t row, int64_t column) const {
    return getFactor(row, column) + order * order;
  }
  int64_t countParts() const { return order + order * order * (1 + hasFlags); }
};

} // namespace

Value Lineariser::apply(Operation *op, ValueRange operands) {
  return builder.map(operands, type,
                     [&](ImplicitLocOpBuilder &nested, ValueRange elements) {
                       Operation *clone = nested.clone(*op);
                       clone->setOperands(elements);
                       return clone->getResult(0);
                     });
}

/// Applies `op` to each part of the form of its operand number `side`.
Form Lineariser::scale(Operation *op, unsigned side) {
  Form form = getForm(op->getOperand(side));
  auto applyTo = [&](Value &part) {
    SmallVector<Value> operands;
    for (auto [number, operand] : llvm::enumerate(op->getOperands()))
      operands.push_back(number == side ? part : terms.lookup(operand));
    part = part ? apply(op, operands) : part;
  };
  applyTo(form.constant);
  for (Coefficient &coefficient : form.lags)
    applyTo(coefficient.factor);
  return form;
}

Form Lineariser::add(Operation *op) {
  Form sum = getForm(op->getOperand(0)), other = getForm(op->getOperand(1));
  auto combine = [&](Value a, Value b) {
    return b ? apply(op, {orZero(a), b}) : a;
  };
  sum.constant = combine(sum.constant, other.constant);
  for (auto [a, b] : llvm::zip_equal(sum.lags, other.lags)) {
    if (a.exists || b.exists)
      a.exists =
          builder.apply<arith::OrIOp>({getExistence(a), getExistence(b)});
    a.factor = combine(a.factor, b.factor);
  }
  return sum;
}

Form Lineariser::select(arith::SelectOp op) {
  Form form = getForm(op.getTrueValue()), other = getForm(op.getFalseValue());
  auto choose = [&](Value a, Value b) {
    return builder.apply<arith::SelectOp>(
        {terms.lookup(op.getCondition()), a, b});
  };
  form.constant = choose(orZero(form.constant), orZero(other.constant));
  for (auto [a, b] : llvm::zip_equal(form.lags, other.lags))
    if (a.factor || b.factor)
      a = {choose(orZero(a.factor), orZero(b.factor)),
           choose(getExistence(a), getExistence(b))};
  return form;
}

Form Lineariser::compute(Operation *op) {
  if (auto read = dyn_cast<EarlierOp>(op)) {
    Form form{{}, SmallVector<Coefficient>(terms.recurrence.getOrder())};
    form.lags[*Recurrence::getLag(read) - 1] = {builder.getConstant(type, 1)};
    return form;
  }
  if (isa<ConvertOp>(op))
    return getForm(op->getOperand(0));
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return select(choice);
  if (isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp>(op))
    return add(op);
  return scale(op, terms.recurrence.feeds(op->getOperand(0)) ? 0 : 1);
}

Form Lineariser::getForm(Value value) {
  if (!terms.recurrence.feeds(value))
    return {terms.lookup(value),
            SmallVector<Coefficient>(terms.recurrence.getOrder())};
  if (auto known = forms.find(value); known != forms.end())
    return known->second;
  Form form = compute(value.getDefiningOp());
  return forms[value] = form;
}

/// Finite factors give a finite product. Otherwise it could overflow where the
/// elements do not, as while they are zero.
static Value multiplyFactors(ImplicitLocOpBuilder &builder, Value a, Value b) {
  auto type = cast<FloatType>(a.getType());
  auto getConstant = [&](const APFloat &value) -> Value {
    return arith::ConstantFloatOp::create(builder, type, value);
  };
  Value limit = arith::MaxNumFOp::create(
      builder, getConstant(APFloat::getLargest(type.getFloatSemantics())),
      arith::MaxNumFOp::create(builder, math::AbsFOp::create(builder, a),
                               math::AbsFOp::create(builder, b)));
  Value product = arith::MulFOp::create(builder, a, b);
  Value overflows =
      arith::CmpFOp::create(builder, CmpFPredicate::OGT,
                            math::AbsFOp::create(builder, product), limit);
  return arith::SelectOp::create(
      builder, overflows, math::CopySignOp::create(builder, limit, product),
      product);
}

/// The map that applies `first` and then `second`.
static SmallVector<Value> compose(ImplicitLocOpBuilder &builder,
                                  MapLayout layout, ValueRange first,
                                  ValueRange second) {
  bool isFloat = first.front().getType().isFloat();
  auto multiply = [&](Value a, Value b, bool areFactors) -> Value {
    if (!isFloat)
      return arith::MulIOp::create(builder, a, b);
    return areFactors ? multiplyFactors(builder, a, b)
                      : arith::MulFOp::create(builder, a, b);
  };
  auto accumulate = [&](Value &sum, Value term, Value exists) {
    if (exists)
      term = arith::SelectOp::create(
          builder, exists, term,
          arith::ConstantOp::create(builder,
                                    builder.getZeroAttr(term.getType())));
    sum = !sum      ? term
          : isFloat ? Value(arith::AddFOp::create(builder, term, sum))
                    : Value(arith::AddIOp::create(builder, term, sum));
  };

  SmallVector<Value> map = second.take_front(layout.order);
  map.resize(first.size());
  for (int64_t row : llvm::seq(layout.order)) {
    for (int64_t via : llvm::seq(layout.order)) {
      Value factor = second[layout.getFactor(row, via)];
      Value exists =
          layout.hasFlags ? second[layout.getFlag(row, via)] : Value();
      accumulate(map[row], multiply(factor, first[via], false), exists);
      for (int64_t column : llvm::seq(layout.order)) {
        Value both;
        if (layout.hasFlags) {
          both = arith::AndIOp::create(builder, exists,
                                       first[layout.getFlag(via, column)]);
          Value &flag = map[layout.getFlag(row, column)];
          flag = flag ? arith::OrIOp::create(builder, flag, both) : both;
        }
        accumulate(map[layout.getFactor(row, column)],
                   multiply(factor, first[layout.getFactor(via, column)], true),
                   both);
      }
    }
  }
  return map;
}

/// The first row computes the new element, and the others shift the old ones.
static SmallVector<Value> buildStep(KernelBuilder &builder, const Form &form,
                                    MapLayout layout, Type type) {
  auto get = [&](Value part) {
    return part ? builder.convert(part, type) : builder.getConstant(type, 0);
  };
  SmallVector<Value> map(layout.countParts(), get({}));
  map.front() = get(form.constant);
  for (int64_t row : llvm::seq(layout.order)) {
    for (int64_t column : llvm::seq(layout.order)) {
      Coefficient entry = row == 0 ? form.lags[column] : Coefficient();
      if (row == column + 1)
        entry.factor = builder.getConstant(type, 1);
      map[layout.getFactor(row, column)] = get(entry.factor);
      if (layout.hasFlags)
        map[layout.getFlag(row, column)] =
            entry.exists ? entry.exists
                         : builder.getConstant(builder.getI1Type(),
                                               entry.factor ? 1 : 0);
    }
  }
  return map;
}

Value mlir::kgen::tryBuildLinearRecurrence(KernelBuilder &builder,
                                           const RecurrenceTerms &terms) {
  Value element = terms.body.back().getOperand(0);
  Type stored = element.getType(), type = getComputeType(stored);

  int64_t order = terms.recurrence.getOrder();
  MapLayout layout{order, type.isFloat() && order > 1};
  if (layout.countParts() > kMostParts || !terms.recurrence.isLinear())
    return {};

  Form form = Lineariser(builder, terms, type).getForm(element);
  Coefficient last = form.lags.front();
  layout.hasFlags |= type.isFloat() && last.exists;
  // Powers of one factor double their error at each squaring, and those of a
  // matrix may cancel. Steps in order do neither.
  Value step = terms.lookup(terms.recurrence.getStep());
  if (type.isFloat() && (order > 1 || !last.factor ||
                         !hasDim(last.factor, getDims(step).front())))
    type = builder.getF64Type();
  auto merge = [&](ImplicitLocOpBuilder &nested, ValueRange a, ValueRange b) {
    return compose(nested, layout, a, b);
  };
  return builder.convert(scanFromZeros(builder, step,
                                       buildStep(builder, form, layout, type),
                                       /*isSerial=*/false, merge),
                         stored);
}
