#include "Recompute.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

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
    } else if (op->getNumRegions() > 0 || !isMemoryEffectFree(op)) {
      return std::nullopt;
    } else if (slice.insert(op)) {
      llvm::append_range(pending, op->getOperands());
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
