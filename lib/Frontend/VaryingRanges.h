// A reduction's indices count from 0 to a size. So `for j in range(a, b)`
// becomes an index that covers all that `j` may be, under the filter
// `a <= j < b`, to which later passes narrow its loop.

#ifndef KGEN_LIB_FRONTEND_VARYINGRANGES_H
#define KGEN_LIB_FRONTEND_VARYINGRANGES_H

#include "SizeEmitter.h"

namespace mlir::kgen::frontend {

/// An index whose uses still mean `j`, and whose size may be a placeholder.
struct VaryingRange {
  StringRef name;
  BlockArgument index;
  /// Those of a reduction's first index stand outside it.
  Value start, stop;
  /// The size is already `stop - start`, so there is no filter.
  bool hasFixedLength;
  /// It is the first index of an `argmax` or an `argmin`.
  bool hasPosition;
};

/// The length of a loop if all but axes and numbers cancel in it, as they do in
/// `range(i - 2, i + K)`. The value is null after an error.
std::optional<Value> emitFixedLength(const Loop &loop, SizeEmitter &sizes,
                                     function_ref<bool(const Expr &)> isSize);

/// Gives each index its size and its origin. Outer indices come first in
/// `ranges`. `padded` holds the reads that may leave their tensors on purpose.
LogicalResult resolveRanges(ArrayRef<VaryingRange> ranges,
                            const DenseSet<Operation *> &padded,
                            SizeEmitter &sizes, SourceFile &source);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_VARYINGRANGES_H
