#include "Evaluator.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

ImplicitLocOpBuilder Evaluator::getBuilder(Block *source,
                                           Location location) const {
  OpBuilder::InsertPoint point = insertionPoints.at(source);
  return {location, point.getBlock(), point.getPoint()};
}

bool Evaluator::canEvaluate(Operation *op) {
  if (auto dim = dyn_cast<memref::DimOp>(op))
    return dim.getConstantIndex().has_value();
  return isa<arith::ConstantOp, BroadcastOp, tile::IotaOp, tile::LoadOp>(op) ||
         op->hasTrait<OpTrait::Elementwise>();
}

void Evaluator::set(Value value, const Row &row, Value computed) {
  StringAttr along = hasDim(value, row.along) ? row.along : nullptr;
  givenAlong[value] = along;
  rows[{value, row.getOffset(value.getType()), along}] = computed;
}

void Evaluator::setMemory(Value memref, Memory memory) {
  memories[memref] = std::move(memory);
}

Value Evaluator::get(Value value, const Row &row) {
  if (row.along && !hasDim(value, row.along))
    return get(value, row.getElement(0));
  std::tuple<Value, int64_t, Attribute> key{
      value, row.getOffset(value.getType()), row.along};
  if (Value known = rows.lookup(key))
    return known;
  // In the value's own block, so that it stays outside the loops of its users.
  ImplicitLocOpBuilder builder =
      getBuilder(value.getParentBlock(), value.getLoc());
  Value computed = givenAlong.contains(value)
                       ? rearrange(builder, value, row)
                       : compute(builder, cast<OpResult>(value), row);
  return rows[key] = computed;
}

Value Evaluator::getWhole(ImplicitLocOpBuilder &builder, Value value,
                          const Row &row) {
  return splat(builder, get(value, row), row.getType(value.getType()));
}

State Evaluator::merge(ImplicitLocOpBuilder &builder, Block &combiner,
                       const State &a, const State &b) {
  IRMapping mapping;
  mapping.map(combiner.getArguments(), llvm::concat<const Value>(a, b));
  auto lookup = [&](Value value) {
    return mapping.contains(value) ? mapping.lookup(value) : get(value, Row());
  };
  for (Operation &op : combiner.without_terminator()) {
    State operands = llvm::map_to_vector(op.getOperands(), lookup);
    mapping.map(op.getResults(), cloneElementwise(builder, &op, operands));
  }
  return llvm::map_to_vector(combiner.back().getOperands(), [&](Value part) {
    return splat(builder, lookup(part), a.front().getType());
  });
}

SmallVector<Value> Evaluator::getAll(ValueRange values, const Row &row) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return get(value, row); });
}

/// Takes a row out of a value that was given in other rows.
Value Evaluator::rearrange(ImplicitLocOpBuilder &builder, Value value,
                           const Row &row) {
  if (row.along)
    return joinElements(builder, value, row);
  StringAttr along = givenAlong.at(value);
  return builder.createOrFold<vector::ExtractOp>(
      getWhole(builder, value, row.extend(along)), row.position.lookup(along));
}

Value Evaluator::joinElements(ImplicitLocOpBuilder &builder, Value value,
                              const Row &row) {
  auto type = cast<VectorType>(row.getType(value.getType()));
  SmallVector<Value> elements;
  for (int64_t index : llvm::seq(type.getNumElements()))
    elements.push_back(get(value, row.getElement(index)));
  return vector::FromElementsOp::create(builder, type, elements);
}

Value Evaluator::compute(ImplicitLocOpBuilder &builder, OpResult value,
                         const Row &row) {
  return TypeSwitch<Operation *, Value>(value.getOwner())
      .Case([&](BroadcastOp op) { return get(op.getSource(), row); })
      .Case([&](tile::IotaOp op) { return computeIota(builder, op, row); })
      .Case([&](tile::LoadOp op) { return computeLoad(builder, op, row); })
      .Case([&](memref::DimOp op) {
        return arith::IndexCastOp::create(
            builder, op.getType(),
            memories.at(op.getSource()).sizes[*op.getConstantIndex()]);
      })
      .Case([&](arith::ConstantOp op) -> Value {
        auto dense = dyn_cast<DenseElementsAttr>(op.getValue());
        if (!dense)
          return arith::ConstantOp::create(builder, op.getValue());
        if (row.along && !dense.isSplat())
          return joinElements(builder, op, row);
        return arith::ConstantOp::create(
            builder,
            cast<TypedAttr>(
                dense.getValues<Attribute>()[row.getOffset(op.getType())]));
      })
      .Default([&](Operation *op) {
        return cloneElementwise(
            builder, op,
            getAll(op->getOperands(), row))[value.getResultNumber()];
      });
}

Value Evaluator::computeIota(ImplicitLocOpBuilder &builder, tile::IotaOp op,
                             const Row &row) {
  Type element = op.getOrigin().getType();
  TypedAttr steps =
      builder.getIntegerAttr(element, row.getOffset(op.getType()));
  if (row.along) {
    SmallVector<Attribute> lanes;
    for (int64_t lane : llvm::seq(op.getType().getNumElements()))
      lanes.push_back(builder.getIntegerAttr(element, lane));
    steps = DenseElementsAttr::get(cast<VectorType>(row.getType(op.getType())),
                                   lanes);
  }
  Value origin = splat(builder, get(op.getOrigin(), row), steps.getType());
  return builder.createOrFold<arith::AddIOp>(
      origin, arith::ConstantOp::create(builder, steps));
}

Value Evaluator::computeLoad(ImplicitLocOpBuilder &builder, tile::LoadOp op,
                             const Row &row) {
  if (std::optional<Access> access = getAccess(op, row))
    return emitLoad(builder, *access, row.getType(op.getType()));
  int64_t width = getTileSize(op.getType(), row.along);
  auto isUniform = [&](Value subscript) {
    std::optional<Progression> found =
        progressions.get(subscript, row.along, width);
    return found && found->step == 0;
  };
  if (llvm::all_of(op.getSubscripts(), isUniform))
    return get(op, row.getElement(0));
  // Most CPUs gather no faster than this.
  return joinElements(builder, op, row);
}
