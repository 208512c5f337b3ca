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

/// Launches a new kernel before `launch`, which writes `count` pieces of each
/// element of `operand`, a value of `kernel`. Gives a read of the first piece,
/// perhaps masked, whose first subscript counts the pieces.
Value storePieces(KernelOp kernel, LaunchOp launch, Value operand,
                  int64_t count, const Twine &name);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_PIECEKERNELS_H
