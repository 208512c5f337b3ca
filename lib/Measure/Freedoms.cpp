#include "Freedoms.h"

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {
namespace {

struct Part {
  Value value;
  bool isDivisor;
  /// The indices that it varies with.
  DenseSet<Value> indices;
};

class Contraction {
public:
  explicit Contraction(ReduceOp sum)
      : sum(sum), statement(sum->getParentOfType<StatementOp>()),
        yield(cast<YieldOp>(sum.getBody()->back())), builder(yield) {}

  void rewrite();

private:
  DenseSet<Value> findIndices(Value value) const;
  bool isSummed(const Part &part);
  void takeApart(Value value, bool isDivisor, unsigned depth);
  Value multiply(Value product, const Part &part);
  Value roundOperand();
  Value holdsAnywhere(Value filter, ArrayRef<Value> indices, IRMapping &values);
  Value findSpread(Value filter);

  ReduceOp sum;
  StatementOp statement;
  YieldOp yield;
  StatementBuilder builder;
  SmallVector<Part> parts;
};

} // namespace

DenseSet<Value> Contraction::findIndices(Value value) const {
  if (isa<BlockArgument>(value))
    return {value};
  DenseSet<Value> all = findDependencies(value.getDefiningOp(), statement);
  return {llvm::from_range,
          llvm::make_filter_range(all, llvm::IsaPred<BlockArgument>)};
}

bool Contraction::isSummed(const Part &part) {
  return llvm::any_of(sum.getBody()->getArguments(), [&](Value index) {
    return part.indices.contains(index);
  });
}

void Contraction::takeApart(Value value, bool isDivisor, unsigned depth) {
  Operation *op = value.getDefiningOp();
  if (depth == 0 || !isa<arith::MulFOp, arith::DivFOp>(op))
    return parts.push_back({value, isDivisor, findIndices(value)});
  takeApart(op->getOperand(0), isDivisor, depth - 1);
  takeApart(op->getOperand(1), isDivisor != isa<arith::DivFOp>(op), depth - 1);
}

Value Contraction::multiply(Value product, const Part &part) {
  if (part.isDivisor)
    return arith::DivFOp::create(builder, product, part.value);
  return arith::MulFOp::create(builder, product, part.value);
}

/// Gives the term, or null if no operand may be rounded.
Value Contraction::roundOperand() {
  const Part *narrow = nullptr;
  for (const Part &part : parts)
    if (Factor factor(part.value);
        !part.isDivisor && isSummed(part) &&
        isa<Float16Type, BFloat16Type>(factor.type) &&
        (!narrow || part.indices.size() >= narrow->indices.size()))
      narrow = &part;
  auto isComputed = [&](const Part &part) {
    return &part != narrow && isSummed(part);
  };
  auto computed = llvm::filter_to_vector(parts, isComputed);
  if (!narrow || computed.empty() ||
      (computed.size() == 1 && Factor(computed.front().value).input))
    return {};

  Value term = builder.convert(builder.constant(1), sum.getType());
  for (const Part &part : computed)
    term = multiply(term, part);
  term = builder.convert(builder.convert(term, Factor(narrow->value).type),
                         sum.getType());
  for (const Part &part :
       llvm::make_filter_range(parts, std::not_fn(isComputed)))
    term = multiply(term, part);
  return term;
}

/// Whether `filter` holds for some values of `indices`.
Value Contraction::holdsAnywhere(Value filter, ArrayRef<Value> indices,
                                 IRMapping &values) {
  if (!indices.empty())
    return builder.reduce(Combiner::Any,
                          {"other", getIndexSize(indices.front())},
                          [&](Value index) {
                            values.map(indices.front(), index);
                            return StatementBuilder::Term{holdsAnywhere(
                                filter, indices.drop_front(), values)};
                          });
  DenseSet<Value> needed = findDependencies(filter.getDefiningOp(), statement);
  needed.insert(filter);
  SmallVector<Operation *> ops;
  statement.getBody()->walk([&](Operation *op) {
    if (op->getNumResults() == 1 && needed.contains(op->getResult(0)))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    builder.clone(*op, values);
  return values.lookupOrDefault(filter);
}

/// Whether a term that `filter` excludes may yet be NaN; null if it never may.
Value Contraction::findSpread(Value filter) {
  DenseSet<Value> varying = findIndices(filter);
  Value spreads;
  for (const Part &part : parts) {
    auto others = llvm::filter_to_vector(
        statement.getBody()->getArguments(), [&](Value index) {
          return varying.contains(index) && !part.indices.contains(index);
        });
    if (others.empty() || !isSummed(part) || part.isDivisor)
      continue;
    IRMapping values;
    Value gap = arith::SubFOp::create(builder, part.value, part.value);
    Integer own = builder.wrap(
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, gap, gap));
    own =
        own & holdsAnywhere(filter, llvm::to_vector_of<Value>(others), values);
    spreads = spreads ? own | spreads : own;
  }
  return spreads;
}

void Contraction::rewrite() {
  constexpr unsigned deepestProduct = 4;
  Value term = yield.getValue(), filter = yield.getFilter();
  if (auto mask = term.getDefiningOp<arith::SelectOp>();
      mask && sum.getCombiner() == Combiner::Sum && !hasOpenSize(sum) &&
      matchPattern(mask.getFalseValue(), m_AnyZeroFloat())) {
    term = mask.getTrueValue();
    filter = filter ? builder.wrap(filter) & mask.getCondition()
                    : mask.getCondition();
  }
  takeApart(term, /*isDivisor=*/false, deepestProduct);
  if (Value rounded = roundOperand())
    term = rounded;
  // An open range ends where its filter says, so that must stay as it is.
  if (Value spreads =
          filter && !hasOpenSize(sum) ? findSpread(filter) : Value()) {
    term = arith::SelectOp::create(
        builder, filter, term,
        arith::ConstantOp::create(builder, builder.getF64FloatAttr(NAN)));
    filter = builder.wrap(filter) | spreads;
  }
  yield.getValueMutable().assign(term);
  if (filter)
    yield.getFilterMutable().assign(filter);
}

void takeFreedoms(ModuleOp fixed) {
  SmallVector<ReduceOp> sums;
  fixed.walk([&](ReduceOp reduce) {
    if (reduce.getType().isF64() && !getFactors(reduce).empty())
      sums.push_back(reduce);
  });
  for (ReduceOp sum : sums)
    Contraction(sum).rewrite();
}

} // namespace kgen
