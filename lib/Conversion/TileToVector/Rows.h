// A tile on the CPU is a set of rows, each a vector.

#ifndef KGEN_CONVERSION_TILETOVECTOR_ROWS_H
#define KGEN_CONVERSION_TILETOVECTOR_ROWS_H

#include "mlir/IR/Builders.h"

namespace mlir::kgen::tile {

/// Tiles are unrolled, so this bounds the code and the time to compile it.
constexpr int64_t kMostTileElements = 4096;

/// Some elements of a tile: one, or all those along a dimension. It applies to
/// any tile, which ignores the dimensions that it lacks.
struct Row {
  /// Zero for a dimension that is absent.
  llvm::SmallDenseMap<StringAttr, int64_t, 4> position;
  /// Null for a single element.
  StringAttr along;

  /// The single element at `index` in this row.
  Row getElement(int64_t index) const;
  /// The row along `dim` that this single element lies in.
  Row extend(StringAttr dim) const;
  /// The row-major number of the first element in a tile of `type`.
  int64_t getOffset(Type type) const;
  /// A vector for a tile of `type` that has the dimension, and else a scalar.
  Type getType(Type type) const;
};

/// All the rows of a tile or a scalar, in row-major order.
SmallVector<Row> getRows(Type type, StringAttr along);

/// `value` if it has the shape of `like`, and else a vector of its copies.
Value splat(ImplicitLocOpBuilder &builder, Value value, Type like);

/// A copy of an elementwise op on other operands, which are scalars or vectors.
/// Its results are vectors only if some operand is.
ValueRange cloneElementwise(ImplicitLocOpBuilder &builder, Operation *op,
                            ValueRange operands);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_ROWS_H
