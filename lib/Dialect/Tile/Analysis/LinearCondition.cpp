#include "KGen/Dialect/Tile/Analysis/LinearCondition.h"

#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

std::optional<LinearCondition> LinearCondition::match(Value condition) {
  std::optional<LinearForm> form = LinearForm::match(condition, skipBroadcasts);
  if (!form)
    return std::nullopt;
  LinearCondition result;
  LinearForm origin;
  for (auto [term, coefficient] : form->terms) {
    auto iota = term.getDefiningOp<tile::IotaOp>();
    if (!iota && isa<ShapedType>(term.getType())) {
      result.tiles[term] = coefficient;
      continue;
    }
    origin.add(iota ? iota.getOrigin() : term, coefficient);
    if (iota)
      (coefficient < 0 ? result.lowest : result.highest) +=
          coefficient * (iota.getType().getDimSize(0) - 1);
  }
  result.scalars = std::move(origin.terms);
  result.lowest += form->constant + origin.constant;
  result.highest += form->constant + origin.constant;
  return result;
}

Integer LinearCondition::build(ImplicitLocOpBuilder &builder,
                               int64_t variation) const {
  constexpr int64_t kFar = LinearForm::kFar;
  Integer sum(builder, variation);
  for (auto [scalar, coefficient] : scalars)
    sum = sum + Integer(builder, scalar).max(-kFar).min(kFar) * coefficient;
  return sum;
}

LogicalResult Interior::collect(Value condition) {
  constexpr size_t kMaxConditions = 8;
  if (conjuncts.size() == kMaxConditions)
    return failure();
  if (auto both = skipBroadcasts(condition).getDefiningOp<arith::AndIOp>())
    return success(succeeded(collect(both.getLhs())) &&
                   succeeded(collect(both.getRhs())));
  std::optional<LinearCondition> linear = LinearCondition::match(condition);
  if (!linear || !linear->tiles.empty())
    return failure();
  conjuncts.push_back(*linear);
  return success();
}

std::optional<Interior> Interior::match(Value mask) {
  Interior interior;
  return succeeded(interior.collect(mask)) ? std::optional(interior)
                                           : std::nullopt;
}

Integer Interior::build(ImplicitLocOpBuilder &builder) const {
  Integer all(builder, 1, /*width=*/1);
  for (const LinearCondition &conjunct : conjuncts)
    all = all & (conjunct.build(builder, conjunct.lowest) > -1);
  return all;
}
