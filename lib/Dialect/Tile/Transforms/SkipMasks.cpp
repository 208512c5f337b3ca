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
  std::optional<LinearCondition> matchEscape(Value condition, Block *block);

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

/// The linear side of `a or b`.
std::optional<LinearCondition> MaskSkipper::matchEscape(Value condition,
                                                        Block *block) {
  auto either = skipBroadcasts(condition).getDefiningOp<arith::OrIOp>();
  if (!either || !getCheapSlice(condition))
    return std::nullopt;
  std::optional<LinearCondition> left = matchBound(either.getLhs(), block);
  return left ? left : matchBound(either.getRhs(), block);
}

/// `value` in tiles where the bounds hold throughout, and `mask` of it in
/// others.
static Value maskUnless(ImplicitLocOpBuilder &builder,
                        ArrayRef<LinearCondition> bounds, Value value,
                        function_ref<Value()> mask) {
  Integer isInterior(builder, 1, /*width=*/1);
  for (const LinearCondition &bound : bounds)
    isInterior = isInterior & (bound.build(builder, bound.lowest) > -1);
  auto branch = scf::IfOp::create(builder, value.getType(), isInterior,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, value);
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, mask());
  return branch.getResult(0);
}

void MaskSkipper::branchAround(arith::SelectOp select) {
  auto type = dyn_cast<RankedTensorType>(select.getType());
  if (!type || !isa<FloatType>(type.getElementType()) ||
      !isa_and_nonnull<LayoutAttr>(type.getEncoding()) ||
      !matchPattern(select.getFalseValue(), m_Constant()) ||
      getLayout(type).countRegisters() < kMinRegisters ||
      isPackedOperand(select))
    return;
  ImplicitLocOpBuilder builder(select.getLoc(), select);
  Value value = select.getTrueValue();
  auto maskBy = [&](ArrayRef<Value> conditions) -> Value {
    Value all = broadcastLike(builder, conditions.front(), type);
    for (Value each : conditions.drop_front())
      all = arith::AndIOp::create(builder, all,
                                  broadcastLike(builder, each, type));
    return arith::SelectOp::create(builder, all, value, select.getFalseValue());
  };

  SmallVector<Value> conditions, linear, others;
  splitConjunction(select.getCondition(), conditions);
  SmallVector<LinearCondition> bounds;
  for (Value condition : conditions) {
    if (auto bound = matchBound(condition, select->getBlock())) {
      bounds.push_back(*bound);
      linear.push_back(condition);
    } else if (auto escape = matchEscape(condition, select->getBlock())) {
      // What the other side loads is then loaded only in the branch.
      value = maskUnless(builder, *escape, value, [&] {
        return maskBy(Recomputer(builder, getLayout(type), {}).get(condition));
      });
    } else {
      others.push_back(condition);
    }
  }
  if (others.size() == conditions.size())
    return;
  if (!others.empty())
    value = maskBy(others);
  if (!bounds.empty())
    value = maskUnless(builder, bounds, value, [&] { return maskBy(linear); });
  IRRewriter(select).replaceOp(select, value);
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
