#include "Combiners.h"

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

template <typename FloatOp, typename IntegerOp>
static Value fold(KernelBuilder &builder, const ReductionTerms &terms,
                  Value identity) {
  Value masked = maskTerms(builder, terms, identity);
  return isa<FloatType>(identity.getType())
             ? builder.reduceWith<FloatOp>(masked, identity, terms.along)
             : builder.reduceWith<IntegerOp>(masked, identity, terms.along);
}

static Value countTerms(KernelBuilder &builder, ReductionTerms terms) {
  Value count = builder.getConstant(builder.getI64Type(), 1);
  if (!terms.conditions.empty()) {
    terms.value = count;
    return buildReduction(builder, Combiner::Sum, terms);
  }
  for (Value iota : terms.along)
    count = builder.createOrFold<arith::MulIOp>(
        count, builder.getSize(iota.getDefiningOp<IotaOp>()));
  return count;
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
  auto merge = [&](ImplicitLocOpBuilder &nested, ValueRange a, ValueRange b) {
    Value takeA = beats(nested, a, b, isMaximum);
    return SmallVector<Value>{
        arith::SelectOp::create(nested, takeA, a[0], b[0]),
        arith::SelectOp::create(nested, takeA, a[1], b[1])};
  };
  return builder.convert(
      builder.reduce(state, identities, terms.along, merge).back(),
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
    return buildLogSumExp(builder, terms);
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return buildArgExtreme(builder, terms, combiner == Combiner::ArgMax);
  }
  llvm_unreachable("unknown combiner");
}
