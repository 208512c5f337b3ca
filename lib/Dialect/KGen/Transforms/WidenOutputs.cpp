// Moves the rounding of a float output from its store to its reads.

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_WIDENOUTPUTS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

static void widen(StatementOp statement) {
  Operation *yield = statement.getBody()->getTerminator();
  OpBuilder builder(yield);
  Type wide = builder.getF64Type();
  Type stored = statement.getType().getElementType();
  if (!isa<FloatType>(stored) || stored == wide)
    return;

  Value value = yield->getOperand(0);
  if (auto rounding = value.getDefiningOp<ConvertOp>())
    value = rounding.getValue();
  if (value.getType() != wide)
    value = ConvertOp::create(builder, yield->getLoc(), wide, value);
  yield->setOperand(0, value);
  statement.getResult().setType(statement.getType().clone(wide));

  for (Operation *user : statement->getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    if (!load)
      continue;
    load.getResult().setType(wide);
    builder.setInsertionPointAfter(load);
    auto rounded = ConvertOp::create(builder, load.getLoc(), stored, load);
    load.getResult().replaceAllUsesExcept(rounded, rounded);
  }
}

namespace {
struct WidenOutputsPass : kgen::impl::WidenOutputsBase<WidenOutputsPass> {
  void runOnOperation() override {
    getOperation().walk([](OutputOp output) {
      if (auto statement = output.getValue().getDefiningOp<StatementOp>())
        widen(statement);
    });
  }
};
} // namespace
