// A reduction's indices count from 0 to a size. So `for j in range(a, b)`
// becomes a longer index under a filter, to which later passes narrow its loop.
// The index covers the first of these that will do:
//
//   - all that `j` may be, if sizes limit `a` and `b`;
//   - the tensors that `j` subscripts, if the other terms have a closed form;
//   - an open size, counted from `a`.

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
  /// The filter's `j >= start` and `j < stop`.
  std::array<Value, 2> tests = {};
};

/// A read in `pad`, and what stands in for it outside its tensor.
struct Padding {
  LoadOp load;
  Value border;
};

/// By the value that chooses between the two.
using Paddings = DenseMap<Value, Padding>;

/// The length of a loop if all but axes and numbers cancel in it, as they do in
/// `range(i - 2, i + K)`. The value is null after an error.
std::optional<Value> emitFixedLength(const Loop &loop, SizeEmitter &sizes,
                                     function_ref<bool(const Expr &)> isSize);

/// Gives each index its size and its origin. Outer indices come first in
/// `ranges`.
LogicalResult resolveRanges(ArrayRef<VaryingRange> ranges,
                            const Paddings &paddings, SizeEmitter &sizes);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_VARYINGRANGES_H
