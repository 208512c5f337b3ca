#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_SKIPMASKSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Below this many selects a thread, the branch costs about what it saves.
constexpr int64_t kMinRegisters = 16;

/// Such an operand is computed and masked two elements at a time, which a
/// branch would prevent.
static bool isPackedOperand(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<WarpMmaOp>(user) ||
           (isa<MmaOp>(user) && !user->getBlock()->getOps<FetchOp>().empty()) ||
           (isa<ConvertOp>(user) && isPackedOperand(user));
  });
}

static void branchAround(arith::SelectOp select) {

  auto type = dyn_cast<RankedTensorType>(select.getType());
  if (!type || !isa<FloatType>(type.getElementType()) ||
      !isa_and_nonnull<LayoutAttr>(type.getEncoding()) ||
      !matchPattern(select.getFalseValue(), m_Constant()) ||
      getLayout(type).countRegisters() < kMinRegisters ||
      isPackedOperand(select))
    return;
  std::optional<Interior> interior = Interior::match(select.getCondition());
  if (!interior)
    return;

  ImplicitLocOpBuilder builder(select.getLoc(), select);

  auto branch =
      scf::IfOp::create(builder, select.getType(), interior->build(builder),
                        /*withElseRegion=*/true);
  select.replaceAllUsesWith(branch.getResult(0));
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, select.getTrueValue());
  select->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, select.getResult());
}

namespace {
struct SkipMasks : tile::impl::SkipMasksPassBase<SkipMasks> {
  void runOnOperation() override { getOperation().walk(branchAround); }
};
} // namespace
