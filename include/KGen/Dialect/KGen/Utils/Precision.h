// The types in which tensor cores multiply, and how far they may add in them.

#ifndef KGEN_DIALECT_KGEN_UTILS_PRECISION_H
#define KGEN_DIALECT_KGEN_UTILS_PRECISION_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::kgen {

/// On a contraction of float32 operands that may be rounded to tf32. It is true
/// if the results are stored so coarsely that their tolerance hides that.
constexpr StringLiteral kTFloat32AttrName = "kgen.tfloat32";

/// The types in which tensor cores take the two operands of a contraction.
struct OperandTypes {
  OperandTypes(Type lhs, Type rhs) : lhs(lhs), rhs(rhs) {}

  /// A float32 operand takes on the other's 16-bit type. An i16 one stands for
  /// a ui8, which Linalg cannot widen.
  explicit OperandTypes(linalg::ContractOp op);

  /// The size of an element, which is the same on both sides.
  int64_t getBytes() const { return lhs.getIntOrFloatBitWidth() / 8; }

  /// The terms that one instruction sums.
  int64_t getDepth() const { return 32 / getBytes(); }

  /// Whether both must be contiguous along the sum, and come from shared
  /// memory.
  bool areKMajorOnly() const { return getBytes() != 2; }

  /// Whether wgmma has this width, given that it is a multiple of 8.
  bool allowsColumns(int64_t columns) const {
    return !lhs.isInteger() || columns <= 24 || columns % 16 == 0;
  }

  /// The most terms that the tensor cores may add before their sum is promoted:
  /// added to a wider one by ordinary cores.
  int64_t getLongestStretch() const;

  Type lhs, rhs;
};

/// The read that tensor cores take as it is for an operand, at least in whole
/// tiles; or null.
ReadOp getWholeRead(Value operand);

/// Gives a rebuilt contraction the old one's permission to round.
void copyPrecision(Operation *from, linalg::ContractOp to);

/// Whether the operands keep their accuracy on tensor cores only in pieces.
bool needsPieces(linalg::ContractOp op);

/// Whether tensor cores, taking the operands whole, keep to the tolerance. With
/// tf32, one float32 result in some 20,000 would be just outside it.
bool keepsTolerance(linalg::ContractOp op);

/// The registers that an element of the result takes while it is summed.
int64_t countSumRegisters(linalg::ContractOp op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_PRECISION_H
