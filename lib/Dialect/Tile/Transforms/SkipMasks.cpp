#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "Recompute.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_SKIPMASKSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// Below this many selects a thread, the branch costs about what it saves.
constexpr int64_t kMinRegisters = 16;

constexpr size_t kMaxConditions = 8;

/// Such an operand is computed and masked two elements at a time, which a
/// branch would prevent.
static bool isPackedOperand(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    return isa<WarpMmaOp>(user) ||
           (isa<MmaOp>(user) && !user->getBlock()->getOps<FetchOp>().empty()) ||
           (isa<ConvertOp>(user) && isPackedOperand(user));
  });
}

namespace {

class MaskSkipper {
public:
  void branchAround(arith::SelectOp select);

private:
  std::optional<LinearCondition> matchBound(Value condition, Block *block);

  /// By a tile and whether it is its greatest element.
  DenseMap<std::pair<Value, int>, Value> extremes;
};

} // namespace

static void splitConjunction(Value condition, SmallVectorImpl<Value> &parts) {
  auto both = skipBroadcasts(condition).getDefiningOp<arith::AndIOp>();
  if (!both || parts.size() >= kMaxConditions)
    return parts.push_back(condition);
  splitConjunction(both.getLhs(), parts);
  splitConjunction(both.getRhs(), parts);
}

/// A linear condition of scalars. Each tile in it must outlast `block`, and
/// gives way to its least favourable element.
std::optional<LinearCondition> MaskSkipper::matchBound(Value condition,
                                                       Block *block) {
  std::optional<LinearCondition> linear = LinearCondition::match(condition);
  if (!linear ||
      llvm::any_of(llvm::make_first_range(linear->tiles), [&](Value tile) {
        return tile.getParentBlock() == block || !getCheapSlice(tile);
      }))
    return std::nullopt;
  for (auto [tile, coefficient] : linear->tiles) {
    Value &extreme = extremes[{tile, coefficient < 0}];
    ImplicitLocOpBuilder builder(tile.getLoc(), tile.getDefiningOp());
    if (!extreme)
      extreme = findExtreme(builder, tile, {}, coefficient < 0);
    linear->scalars[extreme] = coefficient;
  }
  return linear;
}

void MaskSkipper::branchAround(arith::SelectOp select) {
  auto type = dyn_cast<RankedTensorType>(select.getType());
  if (!type || !isa<FloatType>(type.getElementType()) ||
      !isa_and_nonnull<LayoutAttr>(type.getEncoding()) ||
      !matchPattern(select.getFalseValue(), m_Constant()) ||
      getLayout(type).countRegisters() < kMinRegisters ||
      isPackedOperand(select))
    return;
  SmallVector<Value> conditions, others;
  splitConjunction(select.getCondition(), conditions);
  SmallVector<LinearCondition> bounds;
  for (Value condition : conditions) {
    if (auto bound = matchBound(condition, select->getBlock()))
      bounds.push_back(*bound);
    else
      others.push_back(condition);
  }
  if (bounds.empty())
    return;

  ImplicitLocOpBuilder builder(select.getLoc(), select);
  Integer isInterior(builder, 1, /*width=*/1);
  for (const LinearCondition &bound : bounds)
    isInterior = isInterior & (bound.build(builder, bound.lowest) > -1);
  auto branch = scf::IfOp::create(builder, select.getType(), isInterior,
                                  /*withElseRegion=*/true);
  select.replaceAllUsesWith(branch.getResult(0));
  builder.setInsertionPointToEnd(branch.thenBlock());
  Value inside = select.getTrueValue();
  for (Value condition : others)
    inside = arith::SelectOp::create(builder,
                                     broadcastLike(builder, condition, type),
                                     inside, select.getFalseValue());
  scf::YieldOp::create(builder, inside);
  select->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, select.getResult());
}

namespace {
struct SkipMasks : tile::impl::SkipMasksPassBase<SkipMasks> {
  void runOnOperation() override {
    MaskSkipper skipper;
    getOperation().walk(
        [&](arith::SelectOp select) { skipper.branchAround(select); });
  }
};
} // namespace
