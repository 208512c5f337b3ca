// Kernels that write float32 values as sums of bfloat16 pieces:
//
//   x = piece[0] + piece[1] / 2^7 + piece[2] / 2^14
//
// Scaled so, every piece has the range of float32.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_PIECEKERNELS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_PIECEKERNELS_H

#include "KGen/Dialect/KGen/Transforms/Launches.h"

namespace mlir::kgen {

constexpr int64_t kPieceScaleBits = 7;

/// Where a kernel finds the pieces of an operand.
struct Pieces {
  /// The host's tensor, whose first dimension counts the pieces.
  Value tensor;
  /// The kernel's subscripts for the other dimensions.
  SmallVector<Value> subscripts;
  /// The iotas past whose ends those reach more than zeros.
  SmallVector<Value> along = {};
};

/// Launches a new kernel before `launch`, which writes `count` pieces of each
/// element of `operand`, a value of `kernel`.
Pieces writePieces(KernelOp kernel, LaunchOp launch, Value operand,
                   int64_t count, StringRef name);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_PIECEKERNELS_H
