#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_MERGING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_MERGING_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// Dimensions that become the digits of one, the major first.
struct Merge {
  Dims dims;
  /// The positions, which count for nothing, that the last of them first gets
  /// ahead of and behind its own.
  int64_t before = 0, after = 0;

  bool isPadded() const { return before + after > 0; }
  /// The names of the dimensions, run together.
  StringAttr getName() const;
};

/// Why an untiled kernel cannot take a merge; empty if it can.
StringRef findObstacle(KernelOp kernel, const Merge &merge);

/// Rebuilds the kernel over the merged dimension. Where the dimensions walk
/// neighbouring dimensions of a tensor, the kernel sees those as one too.
void mergeDims(KernelOp kernel, const Merge &merge);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_MERGING_H
