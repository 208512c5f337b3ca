#include "Algebra.h"

#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

/// Shared subexpressions could make these lists exponentially long.
constexpr size_t kMaxParts = 16;

bool mlir::kgen::variesAlong(Value value, ValueRange iotas) {
  return llvm::any_of(
      iotas, [&](Value iota) { return hasDim(value, getDims(iota).front()); });
}

void mlir::kgen::collectFactors(Value value, ValueRange along,
                                SmallVectorImpl<Factor> &factors) {
  MappedOp mapped = getMappedOp(value);
  if (!mapped.is<arith::MulFOp, arith::DivFOp>() ||
      !variesAlong(value, along) || factors.size() > kMaxParts)
    return factors.push_back({value});
  collectFactors(mapped.operands[0], along, factors);
  if (mapped.is<arith::DivFOp>())
    factors.push_back({mapped.operands[1], /*isDivisor=*/true});
  else
    collectFactors(mapped.operands[1], along, factors);
}

Value mlir::kgen::multiply(KernelBuilder &builder, ArrayRef<Factor> factors,
                           Type type) {
  Value product;
  for (Factor factor : factors)
    if (!factor.isDivisor)
      product = product ? builder.apply<arith::MulFOp>({product, factor.value})
                        : factor.value;
  if (!product)
    product = builder.getConstant(type, 1);
  for (Factor factor : factors)
    if (factor.isDivisor)
      product = builder.apply<arith::DivFOp>({product, factor.value});
  return product;
}

std::optional<double> mlir::kgen::getFloatConstant(Value value) {
  FloatAttr constant;
  if (matchPattern(value, m_Constant(&constant)))
    return constant.getValueAsDouble();
  return std::nullopt;
}

void mlir::kgen::splitNegation(KernelBuilder &builder, Value condition,
                               SmallVectorImpl<Value> &conjuncts) {
  MappedOp mapped = getMappedOp(condition);
  if (mapped.is<arith::OrIOp>() && conjuncts.size() < kMaxParts) {
    for (Value operand : mapped.operands)
      splitNegation(builder, operand, conjuncts);
  } else if (mapped.is<arith::XOrIOp>() &&
             matchPattern(mapped.operands[1], m_One())) {
    splitConjunction(mapped.operands[0], conjuncts);
  } else if (mapped.is<arith::CmpIOp>()) {
    conjuncts.push_back(builder.compare(
        arith::invertPredicate(cast<arith::CmpIOp>(mapped.op).getPredicate()),
        mapped.operands[0], mapped.operands[1]));
  } else {
    conjuncts.push_back(builder.apply<arith::XOrIOp>(
        {condition, builder.getConstant(builder.getI1Type(), 1)}));
  }
}

static Value getInteger(KernelBuilder &builder, int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 64);
}

static Value buildSum(KernelBuilder &builder, const LinearForm &form) {
  Value sum = getInteger(builder, form.constant);
  for (auto [term, coefficient] : form.terms) {
    Value near = term;
    if (!term.getDefiningOp<IotaOp>())
      near = builder.apply<arith::MinSIOp>(
          {builder.apply<arith::MaxSIOp>(
               {term, getInteger(builder, -LinearForm::kFar)}),
           getInteger(builder, LinearForm::kFar)});
    sum = builder.apply<arith::AddIOp>(
        {builder.apply<arith::MulIOp>({near, getInteger(builder, coefficient)}),
         sum});
  }
  return sum;
}

/// The indices at which linear conditions of slope 1 or -1 hold are an
/// interval. Gives whether it has any; null if the conditions are of another
/// kind.
static Value buildIntervalTest(KernelBuilder &builder, ValueRange conditions,
                               IotaOp iota) {
  Value first = getInteger(builder, 0);
  Value last = builder.apply<arith::SubIOp>(
      {builder.getSize(iota), getInteger(builder, 1)});
  Value holds = builder.getConstant(builder.getI1Type(), 1);
  for (Value condition : conditions) {
    if (!hasDim(condition, iota.getDim())) {
      holds = builder.apply<arith::AndIOp>({holds, condition});
      continue;
    }
    std::optional<LinearForm> form = LinearForm::match(condition);
    int64_t slope = form ? form->terms.lookup(iota) : 0;
    if (std::abs(slope) != 1)
      return {};
    form->terms.erase(iota);
    Value rest = buildSum(builder, *form);
    if (hasDim(rest, iota.getDim()))
      return {};
    if (slope < 0)
      last = builder.apply<arith::MinSIOp>({last, rest});
    else
      first = builder.apply<arith::MaxSIOp>(
          {first,
           builder.apply<arith::SubIOp>({getInteger(builder, 0), rest})});
  }
  return builder.apply<arith::AndIOp>(
      {holds, builder.compare(CmpIPredicate::sle, first, last)});
}

Value mlir::kgen::buildHoldsSomewhere(KernelBuilder &builder,
                                      ValueRange conditions, ValueRange along) {
  if (along.size() == 1)
    if (Value test = buildIntervalTest(builder, conditions,
                                       along.front().getDefiningOp<IotaOp>()))
      return test;
  Value no = builder.getConstant(builder.getI1Type(), 0);
  Value yes = builder.getConstant(builder.getI1Type(), 1);
  return builder.reduceWith<arith::OrIOp>(
      builder.mask(yes, conditions, along, no), no, along);
}

LogicalResult mlir::kgen::projectCondition(KernelBuilder &builder,
                                           Value condition,
                                           ArrayRef<StringAttr> dims,
                                           SmallVectorImpl<Value> &projected) {
  std::optional<LinearForm> form = LinearForm::match(condition);
  if (!form)
    return failure();
  LinearForm best;
  best.constant = form->constant;
  // The least that the terms which are kept can add.
  double worst = 0;
  for (auto [term, coefficient] : form->terms) {
    auto iota = term.getDefiningOp<IotaOp>();
    if (llvm::all_of(getDims(term), [&](StringAttr dim) {
          return llvm::is_contained(dims, dim);
        })) {
      best.terms[term] += coefficient;
      worst += !iota || iota.getSize()
                   ? -INFINITY
                   : static_cast<double>(std::min<int64_t>(coefficient, 0)) *
                         static_cast<double>(iota.getExpectedSize() - 1);
    } else if (!iota) {
      return failure();
    } else if (coefficient > 0) {
      best.add(builder.getSize(iota), coefficient);
      best.constant -= coefficient;
    }
  }
  if (static_cast<double>(best.constant) + worst < 0)
    projected.push_back(builder.compare(
        CmpIPredicate::sge, buildSum(builder, best), getInteger(builder, 0)));
  return success();
}
