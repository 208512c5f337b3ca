// Moves the rounding of a float output from its store to its reads.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_WIDENOUTPUTS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Makes `use` take the value that it takes a rounding of, as f64.
static void skipRounding(OpOperand &use) {
  StatementBuilder builder(use.getOwner());
  Value value = use.get();
  if (auto rounding = value.getDefiningOp<ConvertOp>();
      rounding && !value.getType().isF64())
    value = rounding.getValue();
  use.set(builder.convert(value, builder.getF64Type()));
}

static void setWide(Value value) {
  Type wide = Float64Type::get(value.getContext());
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  value.setType(tensor ? tensor.clone(wide) : wide);
}

static void roundAfter(Operation *read) {
  Value element = read->getResult(0);
  Type stored = element.getType();
  setWide(element);
  OpBuilder builder(read->getNextNode());
  auto rounded = ConvertOp::create(builder, read->getLoc(), stored, element);
  element.replaceAllUsesExcept(rounded, rounded);
}

static void widen(StatementOp statement) {
  statement.walk([](EarlierOp read) { roundAfter(read); });
  skipRounding(statement.getBody()->back().getOpOperand(0));
}

static void widen(ScatterOp scatter) {
  StatementOp statement = scatter.getStatement();
  skipRounding(scatter.getSend().getValueMutable());
  setWide(scatter.getSend());
  setWide(statement);
  StatementBuilder builder(statement);
  scatter.getBaseMutable().assign(builder.copy(
      statement.getName() + ".wide", scatter.getBase(), builder.getF64Type()));
}

static void widenOutput(OutputOp output) {
  Value tensor = output.getValue();
  Type stored = output.getValue().getType().getElementType();
  if (!isa<FloatType>(stored) || stored.isF64())
    return;
  if (auto statement = tensor.getDefiningOp<StatementOp>())
    widen(statement);
  else if (auto scatter = tensor.getDefiningOp<ScatterOp>())
    widen(scatter);
  else
    return;
  setWide(tensor);
  for (Operation *user : tensor.getUsers())
    if (isa<LoadOp>(user))
      roundAfter(user);
}

namespace {
struct WidenOutputsPass : mlir::kgen::impl::WidenOutputsBase<WidenOutputsPass> {
  void runOnOperation() override { getOperation().walk(widenOutput); }
};
} // namespace
