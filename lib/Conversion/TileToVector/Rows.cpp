#include "Rows.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/Tile/IR/TileTypes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

Row Row::getElement(int64_t index) const {
  Row element{position, nullptr};
  if (along)
    element.position[along] = index;
  return element;
}

Row Row::extend(StringAttr dim) const {
  Row row{position, dim};
  row.position.erase(dim);
  return row;
}

int64_t Row::getOffset(Type type) const {
  int64_t offset = 0;
  for (auto [index, dim] : llvm::enumerate(getDims(type)))
    offset = offset * cast<ShapedType>(type).getDimSize(index) +
             position.lookup(dim);
  return offset;
}

Type Row::getType(Type type) const {
  Type element = getElementTypeOrSelf(type);
  if (!llvm::is_contained(getDims(type), along))
    return element;
  return VectorType::get(getTileSize(type, along), element);
}

SmallVector<Row> tile::getRows(Type type, StringAttr along) {
  SmallVector<Row> rows{Row().extend(along)};
  for (StringAttr dim : getDims(type)) {
    if (dim == along)
      continue;
    for (Row row : std::exchange(rows, {}))
      for (int64_t index : llvm::seq(getTileSize(type, dim))) {
        row.position[dim] = index;
        rows.push_back(row);
      }
  }
  return rows;
}

Value tile::splat(ImplicitLocOpBuilder &builder, Value value, Type like) {
  if (!isa<VectorType>(like) || isa<VectorType>(value.getType()))
    return value;
  return builder.createOrFold<vector::BroadcastOp>(
      withElementType(like, value.getType()), value);
}

ValueRange tile::cloneElementwise(ImplicitLocOpBuilder &builder, Operation *op,
                                  ValueRange operands) {
  Type like = builder.getNoneType();
  for (Type type : operands.getTypes())
    if (isa<VectorType>(type))
      like = type;
  auto vectors = llvm::map_to_vector(
      operands, [&](Value operand) { return splat(builder, operand, like); });
  Operation *copy = builder.clone(*op);
  copy->setOperands(vectors);
  for (Value result : copy->getResults())
    result.setType(withElementType(like, getElementTypeOrSelf(result)));
  return copy->getResults();
}
