// Upstream's narrowing takes any elementwise op whose values fit, and so breaks
// shifts by more than the new width, and signed ops on large unsigned values.

#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_NARROWINTEGERSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static bool canNarrow(Operation *op, const RangeAnalysis &ranges) {
  bool isUnsigned = isa<arith::DivUIOp, arith::RemUIOp, arith::MinUIOp>(op);
  if (!isUnsigned && !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                          arith::AndIOp, arith::OrIOp, arith::XOrIOp,
                          arith::MinSIOp, arith::MaxSIOp, arith::CmpIOp>(op))
    return false;
  auto fits = [&](Value value) {
    return ranges.isWithin(value, isUnsigned ? 0 : INT32_MIN, INT32_MAX);
  };
  return getElementTypeOrSelf(op->getOperand(0)).isInteger(64) &&
         llvm::all_of(op->getOperands(), fits) && fits(op->getResult(0));
}

static Value truncate(ImplicitLocOpBuilder &builder, Value value) {
  Type type = withElementType(value.getType(), builder.getI32Type());
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return broadcastLike(builder, truncate(builder, broadcast.getSource()),
                         type);
  return builder.createOrFold<arith::TruncIOp>(type, value);
}

static void narrow(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(truncate(builder, operand.get()));
  if (isa<arith::CmpIOp>(op))
    return;
  Value result = op->getResult(0);
  Type wide = result.getType();
  result.setType(op->getOperand(0).getType());
  builder.setInsertionPointAfter(op);
  auto widened = arith::ExtSIOp::create(builder, wide, result);
  result.replaceAllUsesExcept(widened, widened);
}

namespace {
struct NarrowIntegers : tile::impl::NarrowIntegersPassBase<NarrowIntegers> {
  void runOnOperation() override {
    RangeAnalysis ranges(getOperation());
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (canNarrow(op, ranges))
        ops.push_back(op);
    });
    llvm::for_each(ops, narrow);
  }
};
} // namespace
