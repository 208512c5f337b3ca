// A read that hangs over its tensor's edges, as a padded convolution's does,
// needs no padded copy: the results near an edge just have fewer terms.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_BOXES_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_BOXES_H

#include "Terms.h"

namespace mlir::kgen::accel {

struct Span {
  bool operator==(const Span &) const = default;

  int64_t start, count;
};

/// A range of results along each index, and of their terms.
class Box {
public:
  /// Covers the results of `sum` with boxes, and leaves out just the terms in
  /// which one of the subscripts is outside its tensor. The largest comes
  /// first. Gives none if the other terms form no boxes, or if a result would
  /// have no term.
  static std::vector<Box> split(ReduceOp sum, ArrayRef<Overhang> overhangs);

  Span getSpan(Value index) const {
    return spans.lookup_or(index, Span{0, getRange(index)});
  }

private:
  /// An index that is not here has its whole range.
  llvm::SmallDenseMap<Value, Span> spans;
};

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_BOXES_H
