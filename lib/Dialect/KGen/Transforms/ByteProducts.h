// Recognises the products of two 8-bit tensors, however they are scaled.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_BYTEPRODUCTS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_BYTEPRODUCTS_H

#include "Algebra.h"

namespace mlir::kgen {

/// The terms of a sum as `lhs * rhs`, times and over any scales.
struct ByteProduct {
  /// Matches terms with two float8 factors, or two 8-bit integer ones, that
  /// vary along the whole sum.
  static std::optional<ByteProduct> match(MaskOp terms);
  /// Also matches integers less a zero point that is the same for all terms.
  static std::optional<ByteProduct> matchWithZeroPoints(MaskOp terms);

  bool hasZeroPoints() const { return zeroPoints[0] || zeroPoints[1]; }

  /// Tensors of 8-bit elements.
  Value lhs, rhs;
  /// The integers to subtract from each, or null.
  std::array<Value, 2> zeroPoints;
  /// Of any type.
  SmallVector<Factor> scales;
};

/// `value` times and over the scales, all converted to `type`.
Value applyScales(KernelBuilder &builder, Value value, ArrayRef<Factor> scales,
                  Type type);

/// The mask of the terms of a sum of float32 or of integers; null for any other
/// op.
MaskOp getSummedTerms(Operation *op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_BYTEPRODUCTS_H
