#include "Accumulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::loops;

constexpr double infinity = std::numeric_limits<double>::infinity();

Value Accumulator::createNumber(double value) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(builder,
                                     builder.getFloatAttr(type, value));
  return arith::ConstantIntOp::create(builder, type,
                                      static_cast<int64_t>(value));
}

Value Accumulator::createInteger(int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 64);
}

Value Accumulator::createExtreme(bool isLargest) {
  if (isa<FloatType>(type))
    return createNumber(isLargest ? infinity : -infinity);
  return createInteger(isLargest ? INT64_MAX : INT64_MIN);
}

template <typename FloatOp, typename IntegerOp>
Value Accumulator::combine(Value lhs, Value rhs) {
  if (isa<FloatType>(type))
    return FloatOp::create(builder, lhs, rhs);
  return IntegerOp::create(builder, lhs, rhs);
}

Accumulator::State Accumulator::start() {
  switch (combiner) {
  case Combiner::Sum:
  case Combiner::Any:
    return {createNumber(0)};
  case Combiner::Prod:
  case Combiner::All:
    return {createNumber(1)};
  case Combiner::Mean:
    return {createNumber(0), createInteger(0)};
  case Combiner::Max:
  case Combiner::Min:
    return {createExtreme(combiner == Combiner::Min)};
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return {createNumber(0), createInteger(-1)};
  case Combiner::LogSumExp:
    return {createNumber(-infinity), createNumber(0)};
  }
  llvm_unreachable("unknown combiner");
}

/// The state is the best term and its position, or -1 before the first.
Accumulator::State Accumulator::stepPosition(ValueRange state, Value term,
                                             Value position) {
  using arith::CmpFPredicate;
  using arith::CmpIPredicate;
  Value best = state[0];
  Value larger = combiner == Combiner::ArgMax ? term : best;
  Value smaller = combiner == Combiner::ArgMax ? best : term;
  Value isBetter;
  if (isa<FloatType>(type)) {
    // A NaN beats any number, and nothing beats a NaN.
    Value beats =
        arith::CmpFOp::create(builder, CmpFPredicate::UGT, larger, smaller);
    Value isNumber =
        arith::CmpFOp::create(builder, CmpFPredicate::ORD, best, best);
    isBetter = arith::AndIOp::create(builder, beats, isNumber);
  } else {
    isBetter =
        arith::CmpIOp::create(builder, CmpIPredicate::sgt, larger, smaller);
  }
  Value isFirst = arith::CmpIOp::create(builder, CmpIPredicate::slt, state[1],
                                        createInteger(0));
  Value wins = arith::OrIOp::create(builder, isFirst, isBetter);
  return {arith::SelectOp::create(builder, wins, term, best),
          arith::SelectOp::create(builder, wins, position, state[1])};
}

/// The state is the largest term, and the sum of exp(term - largest).
Accumulator::State Accumulator::stepLogSumExp(ValueRange state, Value term) {
  Value largest = arith::MaximumFOp::create(builder, state[0], term);
  auto weigh = [&](Value value) -> Value {
    // Testing for equality keeps inf - inf from making a NaN.
    Value isLargest = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                            value, largest);
    Value weight = math::ExpOp::create(
        builder, arith::SubFOp::create(builder, value, largest).getResult());
    return arith::SelectOp::create(builder, isLargest, createNumber(1), weight);
  };
  Value rescaled = arith::MulFOp::create(builder, state[1], weigh(state[0]));
  return {largest, arith::AddFOp::create(builder, rescaled, weigh(term))};
}

Accumulator::State Accumulator::step(ValueRange state, Value term,
                                     Value position) {
  switch (combiner) {
  case Combiner::Sum:
    return {combine<arith::AddFOp, arith::AddIOp>(state[0], term)};
  case Combiner::Prod:
    return {combine<arith::MulFOp, arith::MulIOp>(state[0], term)};
  case Combiner::Max:
    return {combine<arith::MaximumFOp, arith::MaxSIOp>(state[0], term)};
  case Combiner::Min:
    return {combine<arith::MinimumFOp, arith::MinSIOp>(state[0], term)};
  case Combiner::Any:
    return {arith::OrIOp::create(builder, state[0], term)};
  case Combiner::All:
    return {arith::AndIOp::create(builder, state[0], term)};
  case Combiner::Mean:
    return {arith::AddFOp::create(builder, state[0], term),
            arith::AddIOp::create(builder, state[1], createInteger(1))};
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return stepPosition(state, term, position);
  case Combiner::LogSumExp:
    return stepLogSumExp(state, term);
  }
  llvm_unreachable("unknown combiner");
}

Value Accumulator::finish(ValueRange state) {
  switch (combiner) {
  case Combiner::Mean:
    return arith::DivFOp::create(
        builder, state[0], arith::SIToFPOp::create(builder, type, state[1]));
  case Combiner::LogSumExp:
    return arith::AddFOp::create(builder, state[0],
                                 math::LogOp::create(builder, state[1]));
  default:
    return state.back();
  }
}
