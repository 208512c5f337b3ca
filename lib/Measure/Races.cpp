#include "Races.h"

#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

bool hasRaces(ModuleOp fixed) {
  auto find = [](ScatterOp scatter) {
    return WalkResult(failure(scatter.assigns()));
  };
  return fixed.walk(find).wasInterrupted();
}

/// An i32 that grows with the distance, is 0 between NaNs, and is large between
/// a NaN and a number.
static Value measureDistance(StatementBuilder &builder, Value a, Value b) {
  Type i32 = builder.getI32Type();
  if (!a.getType().isFloat())
    return builder.convert(
        builder.wrap(builder.convert(a, builder.getI64Type()))
            .compare(arith::CmpIPredicate::ne,
                     builder.convert(b, builder.getI64Type())),
        i32);
  a = builder.convert(a, builder.getF64Type());
  b = builder.convert(b, builder.getF64Type());
  auto compare = [&](arith::CmpFPredicate predicate, Value x, Value y) {
    return builder.wrap(arith::CmpFOp::create(builder, predicate, x, y));
  };
  using enum arith::CmpFPredicate;
  Integer areSame =
      compare(OEQ, a, b) | (compare(UNO, a, a) & compare(UNO, b, b));
  Value gap = builder.convert(arith::SubFOp::create(builder, a, b),
                              builder.getF32Type());
  Integer bits = builder.wrap(arith::BitcastOp::create(builder, i32, gap));
  return areSame.select(bits.like(0), Value((bits & INT32_MAX).max(1)));
}

/// Finds each place's least distance from `got` with a scatter of its own, and
/// sends the writers that are farther out of range.
static void settle(ScatterOp scatter, Value got) {
  StatementOp statement = scatter.getStatement();
  StatementBuilder builder(statement);
  auto measure = [&](ValueRange sent) {
    return measureDistance(builder, sent.front(),
                           builder.load(got, sent.drop_front()));
  };
  Value far =
      builder.fill(statement.getName() + ".far", getIndexRanges(scatter),
                   builder.getI32Type(), INT32_MAX);
  Value distances = builder.define(
      statement.getName() + ".distance", getIndexRanges(statement),
      [&](ValueRange at) -> Value {
        SmallVector<Value> sent = builder.evaluate(*statement.getBody(), at);
        return SendOp::create(builder, builder.getI32Type(), measure(sent),
                              ValueRange(sent).drop_front());
      });
  Value least = ScatterOp::create(builder, far.getType(),
                                  arith::AtomicRMWKind::mins, distances, far);

  SendOp send = scatter.getSend();
  builder.setInsertionPoint(send);
  Integer wins = builder.wrap(measure(send.getOperands()))
                     .equals(builder.load(least, send.getSubscripts()));
  OpOperand &first = send.getSubscriptsMutable()[0];
  first.set(wins.select(builder.wrap(first.get()), -1));
}

SmallVector<size_t> settleRaces(ModuleOp fixed) {
  OperatorOp op = *fixed.getOps<OperatorOp>().begin();
  // The new inputs must follow every argument, and precede every statement.
  Operation *firstStatement = *op.getOps<StatementOp>().begin();
  SmallVector<size_t> taken;
  for (auto [number, each] : llvm::enumerate(op.getOps<OutputOp>())) {
    OutputOp output = each;
    auto scatter = output.getValue().getDefiningOp<ScatterOp>();
    if (!scatter || !scatter.assigns())
      continue;
    StatementBuilder builder(firstStatement);
    auto sizes =
        llvm::map_to_vector(scatter.getType().getShape(), [&](int64_t size) {
          return Value(builder.constant(size));
        });
    settle(scatter, InputOp::create(builder, scatter.getType(),
                                    (output.getName() + ".got").str(), sizes));
    taken.push_back(number);
  }
  return taken;
}

} // namespace kgen
