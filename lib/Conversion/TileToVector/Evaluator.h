// Computes rows on demand, each once, in the form that its user wants. So a
// contiguous load costs only the subscripts of its first element, and a value
// that is broadcast along a row is computed as a scalar.

#ifndef KGEN_CONVERSION_TILETOVECTOR_EVALUATOR_H
#define KGEN_CONVERSION_TILETOVECTOR_EVALUATOR_H

#include "Access.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "Rows.h"

namespace mlir::kgen::tile {

/// The parts of a reduction's state, all scalars or all rows.
using State = SmallVector<Value>;

class Evaluator {
public:
  /// Says where the code of a block's ops goes from now on.
  void setInsertionPoint(Block *source, OpBuilder::InsertPoint point) {
    insertionPoints[source] = point;
  }

  /// A builder for code that stands for something in `source`.
  ImplicitLocOpBuilder getBuilder(Block *source, Location location) const;

  /// Whether `get` knows how to compute the results of `op`.
  static bool canEvaluate(Operation *op);

  /// Gives a value that cannot be computed on demand, such as a loop's. All its
  /// rows must run along the same dimension.
  void set(Value value, const Row &row, Value computed);
  void setMemory(Value memref, Memory memory);

  /// A vector, or a scalar if all the row's elements are known to be equal.
  Value get(Value value, const Row &row);

  /// Like `get`, but always of the row's type. `builder` makes any splat.
  Value getWhole(ImplicitLocOpBuilder &builder, Value value, const Row &row);

  /// Applies the body of a reduction or a scan to two states.
  State merge(ImplicitLocOpBuilder &builder, Block &combiner, const State &a,
              const State &b);

  /// What a `tile.load` or a `tile.store` touches, if `row` is one element or
  /// is contiguous in memory.
  template <typename AccessOp>
  std::optional<Access> getAccess(AccessOp op, const Row &row) {
    std::optional<Steps> steps =
        row.along ? getContiguousSteps(op, row.along, progressions) : Steps();
    if (!steps)
      return std::nullopt;
    return Access{memories.at(op.getMemory()),
                  getAll(op.getSubscripts(), row.getElement(0)),
                  op.getInBounds(), *steps};
  }

private:
  SmallVector<Value> getAll(ValueRange values, const Row &row);
  Value compute(ImplicitLocOpBuilder &builder, OpResult value, const Row &row);
  Value computeIota(ImplicitLocOpBuilder &builder, IotaOp op, const Row &row);
  Value computeLoad(ImplicitLocOpBuilder &builder, LoadOp op, const Row &row);
  Value rearrange(ImplicitLocOpBuilder &builder, Value value, const Row &row);
  Value joinElements(ImplicitLocOpBuilder &builder, Value value,
                     const Row &row);

  /// By value, offset and the dimension that the row runs along.
  DenseMap<std::tuple<Value, int64_t, Attribute>, Value> rows;
  /// The dimension along which `set` was given a value.
  DenseMap<Value, StringAttr> givenAlong;
  DenseMap<Value, Memory> memories;
  DenseMap<Block *, OpBuilder::InsertPoint> insertionPoints;
  ProgressionAnalysis progressions;
};

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_EVALUATOR_H
