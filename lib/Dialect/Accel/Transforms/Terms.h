// What can be known of the values inside a specialised statement.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_TERMS_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_TERMS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::kgen::accel {

/// The ops of a statement that a value needs, each after its operands, and the
/// indices around them that they use.
struct Slice {
  explicit Slice(Value value);

  SetVector<Operation *> ops;
  SetVector<Value> indices;
};

/// The indices of the statement and the reductions around `op`, outermost
/// first.
SmallVector<Value> getIndicesAround(Operation *op);

/// The size of an index.
int64_t getRange(Value index);

YieldOp getYield(Operation *statementOrReduction);

/// The least and the greatest value of an integer.
std::pair<int64_t, int64_t> getBounds(Value integer);

/// Whether `type` holds each integer of that size or less.
bool holdsMagnitude(Type type, double magnitude);
double getMagnitude(Value integer);

/// Whether converting `value` to `type` never changes it.
bool holdsExactly(Type type, Value value);

/// `value` before any conversions that do not change it.
Value skipExactConversions(Value value);

bool staysInside(kgen::LoadOp load);

/// `offset + sum(strides[index] * index)`.
struct LinearIndex {
  int64_t offset = 0;
  llvm::MapVector<Value, int64_t> strides;
};

/// A subscript that may leave its dimension of `size` elements.
struct Overhang : LinearIndex {
  int64_t size = 0;
};

/// A read of the element at a linear place in a flattened tensor.
struct StridedRead : LinearIndex {
  /// Subscripts may divide an index, if together they only count it off again.
  static std::optional<StridedRead> match(Value value);

  Value tensor;
  /// It gives zero where one of these is outside.
  std::vector<Overhang> overhangs;
};

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_TERMS_H
