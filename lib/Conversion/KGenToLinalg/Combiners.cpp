#include "Combiners.h"

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

/// The value that never wins a maximum, or never wins a minimum.
static Value getLoser(KernelBuilder &builder, Type type, bool ofMaximum) {
  if (isa<FloatType>(type))
    return builder.getConstant(type, ofMaximum ? -INFINITY : INFINITY);
  return arith::ConstantIntOp::create(builder, type,
                                      ofMaximum ? INT64_MIN : INT64_MAX);
}

static bool isSameConstant(Value a, Value b) {
  Attribute first, second;
  return matchPattern(a, m_Constant(&first)) &&
         matchPattern(b, m_Constant(&second)) && first == second;
}

/// Masks the terms. One that is `x if c else identity` is filtered by `c`.
static Value maskTerms(KernelBuilder &builder, ReductionTerms terms,
                       Value identity) {
  for (MappedOp select = getMappedOp(terms.value);
       select.is<arith::SelectOp>() &&
       isSameConstant(select.operands[2], identity);
       select = getMappedOp(terms.value)) {
    splitConjunction(select.operands[0], terms.conditions);
    terms.value = select.operands[1];
  }
  return builder.mask(terms.value, terms.conditions, terms.along, identity);
}

/// The parts of a scan's state must have one shape.
static Value broadcastLike(KernelBuilder &builder, Value value, Value like) {
  return builder.map(
      {value, like}, getElementTypeOrSelf(value),
      [](ImplicitLocOpBuilder &, ValueRange parts) { return parts.front(); });
}

/// Merges masked states: all of them or, for a scan, each prefix.
static SmallVector<Value> combine(KernelBuilder &builder,
                                  const ReductionTerms &terms,
                                  SmallVector<Value> state,
                                  ArrayRef<Value> identities,
                                  KernelBuilder::MergeFn merge) {
  SmallVector<Value> along = terms.along;
  if (!terms.scan)
    return builder.reduce(state, identities, along, merge);
  Value scanned = along[terms.scan->j.getArgNumber()];
  llvm::erase(along, scanned);
  if (!along.empty())
    state = builder.reduce(state, identities, along, merge);

  StringAttr dim = getDims(scanned).front();
  Dims others = builder.unite(state);
  llvm::erase(others, dim);
  auto inits = llvm::map_to_vector(identities, [&](Value identity) {
    return builder.makeFilled(others, identity);
  });
  auto scan = ScanOp::create(builder, TypeRange(ValueRange(state)),
                             TypeRange(ValueRange(inits)), state, inits, dim,
                             terms.scan->reverse, terms.scan->exclusive);
  Block &body = scan.getCombiner().emplaceBlock();
  for (Value identity : llvm::concat<const Value>(identities, identities))
    body.addArgument(identity.getType(), builder.getLoc());
  auto nested = ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), &body);
  MergedOp::create(nested,
                   merge(nested, body.getArguments().take_front(state.size()),
                         body.getArguments().drop_front(state.size())));
  return scan.getPrefixes();
}

template <typename FloatOp, typename IntegerOp>
static Value fold(KernelBuilder &builder, const ReductionTerms &terms,
                  Value identity) {
  auto merge = [](ImplicitLocOpBuilder &nested, ValueRange a, ValueRange b) {
    if (isa<FloatType>(a.front().getType()))
      return SmallVector<Value>{FloatOp::create(nested, a.front(), b.front())};
    return SmallVector<Value>{IntegerOp::create(nested, a.front(), b.front())};
  };
  return combine(builder, terms, {maskTerms(builder, terms, identity)},
                 identity, merge)
      .front();
}

static Value countTerms(KernelBuilder &builder, ReductionTerms terms) {
  Value count = builder.getConstant(builder.getI64Type(), 1);
  if (!terms.conditions.empty() || terms.scan) {
    terms.value = count;
    return buildReduction(builder, Combiner::Sum, terms);
  }
  for (Value iota : terms.along)
    count = builder.createOrFold<arith::MulIOp>(
        count, builder.getSize(iota.getDefiningOp<IotaOp>()));
  return count;
}

/// A state `(m, s)` stands for `s * exp(m)`.
static SmallVector<Value> addExponentials(ImplicitLocOpBuilder &builder,
                                          ValueRange a, ValueRange b) {
  Value isFirst =
      arith::CmpFOp::create(builder, CmpFPredicate::OGE, a[0], b[0]);
  Value larger = arith::SelectOp::create(builder, isFirst, a[1], b[1]);
  Value smaller = arith::SelectOp::create(builder, isFirst, b[1], a[1]);
  // Equal infinities differ by NaN, which `minnumf` turns into zero.
  Value gap = arith::MinNumFOp::create(
      builder,
      arith::NegFOp::create(
          builder, math::AbsFOp::create(
                       builder, arith::SubFOp::create(builder, a[0], b[0]))),
      arith::ConstantOp::create(builder, builder.getZeroAttr(a[0].getType())));
  Value scaled = arith::MulFOp::create(builder, smaller,
                                       math::ExpOp::create(builder, gap));
  return {arith::MaximumFOp::create(builder, a[0], b[0]),
          arith::AddFOp::create(builder, larger, scaled)};
}

/// Each prefix has a maximum of its own, which therefore joins the state.
static Value scanLogSumExp(KernelBuilder &builder,
                           const ReductionTerms &terms) {
  Type type = getElementTypeOrSelf(terms.value);
  Value lowest = getLoser(builder, type, /*ofMaximum=*/true);
  Value scores = maskTerms(builder, terms, lowest);
  Value ones = broadcastLike(builder, builder.getConstant(type, 1), scores);
  SmallVector<Value> state =
      combine(builder, terms, {scores, ones},
              {lowest, builder.getConstant(type, 0)}, addExponentials);
  return builder.apply<arith::AddFOp>(
      {state[0], builder.apply<math::LogOp>(state[1])});
}

static Value buildLogSumExp(KernelBuilder &builder,
                            const ReductionTerms &terms) {
  Type type = getElementTypeOrSelf(terms.value);
  Value lowest = getLoser(builder, type, /*ofMaximum=*/true);
  Value scores = maskTerms(builder, terms, lowest);
  Value maximum =
      builder.reduceWith<arith::MaximumFOp>(scores, lowest, terms.along);
  Value centred = CentreOp::create(builder, scores.getType(), scores, maximum,
                                   builder.getF64FloatAttr(1));
  Value sum = builder.reduceWith<arith::AddFOp>(
      builder.apply<math::ExpOp>(centred), builder.getConstant(type, 0),
      terms.along);
  Value isInfinite = builder.compare(CmpFPredicate::OEQ, maximum,
                                     builder.getConstant(type, INFINITY));
  return builder.apply<arith::SelectOp>(
      {isInfinite, maximum,
       builder.apply<arith::AddFOp>(
           {maximum, builder.apply<math::LogOp>(sum)})});
}

/// Whether state `a`, a value and its position, beats state `b`.
static Value beats(ImplicitLocOpBuilder &builder, ValueRange a, ValueRange b,
                   bool isMaximum) {
  // As an unsigned number, the identity's position of -1 comes last.
  Value isEarlier =
      arith::CmpIOp::create(builder, CmpIPredicate::ult, a[1], b[1]);
  auto atLeast = [&](Value x, Value y) -> Value {
    if (!isa<FloatType>(x.getType()))
      return arith::CmpIOp::create(
          builder, isMaximum ? CmpIPredicate::sge : CmpIPredicate::sle, x, y);
    Value ordered = arith::CmpFOp::create(
        builder, isMaximum ? CmpFPredicate::OGE : CmpFPredicate::OLE, x, y);
    return arith::OrIOp::create(
        builder, ordered,
        arith::CmpFOp::create(builder, CmpFPredicate::UNO, x, x));
  };
  Value holds = atLeast(a[0], b[0]);
  return arith::SelectOp::create(
      builder, atLeast(b[0], a[0]),
      arith::AndIOp::create(builder, holds, isEarlier), holds);
}

static Value buildArgExtreme(KernelBuilder &builder,
                             const ReductionTerms &terms, bool isMaximum) {
  Value position = terms.along.front();
  for (Value iota : llvm::drop_begin(terms.along))
    position = builder.apply<arith::AddIOp>(
        {builder.apply<arith::MulIOp>(
             {position, builder.getSize(iota.getDefiningOp<IotaOp>())}),
         iota});
  auto count = getConstantIntValue(countTerms(builder, {{}, {}, terms.along}));
  position = builder.convert(
      position, builder.getIntegerType(count && *count <= INT32_MAX ? 32 : 64));

  SmallVector<Value> state{terms.value, position};
  SmallVector<Value> identities{
      getLoser(builder, getElementTypeOrSelf(terms.value), isMaximum),
      builder.getConstant(getElementTypeOrSelf(position), -1)};
  for (auto [part, identity] : llvm::zip(state, identities))
    part = builder.mask(part, terms.conditions, terms.along, identity);
  if (terms.scan)
    state[1] = broadcastLike(builder, state[1], state[0]);
  auto merge = [&](ImplicitLocOpBuilder &nested, ValueRange a, ValueRange b) {
    Value takeA = beats(nested, a, b, isMaximum);
    return SmallVector<Value>{
        arith::SelectOp::create(nested, takeA, a[0], b[0]),
        arith::SelectOp::create(nested, takeA, a[1], b[1])};
  };
  return builder.convert(
      combine(builder, terms, state, identities, merge).back(),
      builder.getI64Type());
}

Value mlir::kgen::buildReduction(KernelBuilder &builder, Combiner combiner,
                                 ReductionTerms terms) {
  Type type = getElementTypeOrSelf(terms.value);
  switch (combiner) {
  case Combiner::Sum:
    return fold<arith::AddFOp, arith::AddIOp>(builder, terms,
                                              builder.getConstant(type, 0));
  case Combiner::Prod:
    return fold<arith::MulFOp, arith::MulIOp>(builder, terms,
                                              builder.getConstant(type, 1));
  case Combiner::Max:
    return fold<arith::MaximumFOp, arith::MaxSIOp>(
        builder, terms, getLoser(builder, type, /*ofMaximum=*/true));
  case Combiner::Min:
    return fold<arith::MinimumFOp, arith::MinSIOp>(
        builder, terms, getLoser(builder, type, /*ofMaximum=*/false));
  case Combiner::Any:
    return fold<arith::OrIOp, arith::OrIOp>(builder, terms,
                                            builder.getConstant(type, 0));
  case Combiner::All:
    return fold<arith::AndIOp, arith::AndIOp>(builder, terms,
                                              builder.getConstant(type, 1));
  case Combiner::Mean:
    return builder.apply<arith::DivFOp>(
        {buildReduction(builder, Combiner::Sum, terms),
         builder.convert(countTerms(builder, terms), type)});
  case Combiner::LogSumExp:
    return terms.scan ? scanLogSumExp(builder, terms)
                      : buildLogSumExp(builder, terms);
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return buildArgExtreme(builder, terms, combiner == Combiner::ArgMax);
  }
  llvm_unreachable("unknown combiner");
}
