#include "Recompute.h"

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static bool isScalarLoop(Operation *op) {
  auto hasTiles = [](Operation *nested) {
    return WalkResult(failure(
        llvm::any_of(nested->getResultTypes(), llvm::IsaPred<TensorType>)));
  };
  return isa<scf::ForOp>(op) && op->getNumResults() == 1 &&
         !op->walk(hasTiles).wasInterrupted();
}

/// The operands of an op, and what its regions take from outside.
static SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

std::optional<SetVector<Operation *>> tile::getCheapSlice(Value value) {
  SetVector<Operation *> slice;
  SmallVector<Value> pending{value};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (!op) {
      bool isCarried = isa<scf::ForOp>(next.getParentBlock()->getParentOp()) &&
                       !scf::getForInductionVarOwner(next);
      if (isCarried)
        return std::nullopt;
    } else if ((op->getNumRegions() > 0 && !isScalarLoop(op)) ||
               !isMemoryEffectFree(op)) {
      return std::nullopt;
    } else if (slice.insert(op)) {
      llvm::append_range(pending, getInputs(op));
    }
  }
  return slice;
}

Value Recomputer::get(Value value) {
  Operation *op = value.getDefiningOp();
  if (op && !known.contains(value))
    known.map(value, clone(op));
  return known.lookupOrDefault(value);
}

Value Recomputer::clone(Operation *op) {
  if (op->getNumRegions() > 0) {
    for (Value input : getInputs(op))
      get(input);
    return builder.clone(*op, known)->getResult(0);
  }
  Type old = op->getResult(0).getType();
  Type type =
      getTileType(layout.project(getTileDims(old)), getElementTypeOrSelf(old));
  if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
    return broadcastLike(
        builder,
        arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>()),
        type);

  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return get(operand); });
  if (isa<BroadcastOp>(op))
    return broadcastLike(builder, operands.front(), type);
  if (isa<tile::IotaOp>(op)) {
    if (Value offset = offsets.lookup(getTileDims(old).front()))
      operands.front() =
          arith::AddIOp::create(builder, operands.front(), offset);
    if (!isa<ShapedType>(type))
      return operands.front();
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

Value tile::findExtreme(ImplicitLocOpBuilder &builder, Value tile,
                        ArrayRef<Value> guards, bool isMaximum) {
  constexpr int64_t kLoadsInFlight = 8;
  auto type = cast<ShapedType>(tile.getType());
  int64_t step = std::gcd(type.getNumElements(), kLoadsInFlight);
  auto loop = scf::ForOp::create(
      builder, Integer(builder, int64_t{0}),
      Integer(builder, type.getNumElements()), Integer(builder, step),
      Value(Integer(builder, isMaximum ? INT64_MIN : INT64_MAX)));
  loop->setAttr(kExtremeAttrName, builder.getBoolAttr(isMaximum));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  Integer extreme(builder, loop.getRegionIterArg(0));
  for (int64_t offset : llvm::seq(step)) {
    Recomputer element(builder, LayoutAttr::get(tile.getContext(), {}), {});
    Integer number = Integer(builder, loop.getInductionVar()) + offset;
    for (auto [dim, size] : llvm::zip(getTileDims(type), type.getShape())) {
      element.shift(dim, number % size);
      number = number / size;
    }
    Integer next = isMaximum ? extreme.max(element.get(tile))
                             : extreme.min(element.get(tile));
    for (Value guard : guards)
      if (llvm::all_of(getTileDims(guard.getType()), [&](StringAttr dim) {
            return getTileSize(type, dim) > 1;
          }))
        next = Integer(builder, element.get(guard)).select(next, extreme);
    extreme = next;
  }
  scf::YieldOp::create(builder, Value(extreme));
  return loop.getResult(0);
}
