// How the dimensions that a merge would join lie in a tensor.

#ifndef KGEN_SCHEDULE_PLACEMENT_H
#define KGEN_SCHEDULE_PLACEMENT_H

#include "KernelFacts.h"

namespace mlir::kgen {

/// The widest access of a thread, and the alignment that TMA needs.
constexpr int64_t kVectorBits = 128;

/// Where a group of dimensions, which is to be merged, lies in a tensor.
struct Placement {
  Placement(ValueRange subscripts, MemRefType type, ArrayRef<StringAttr> group,
            const KernelFacts &facts);

  /// For each dimension, the subscript that has it; empty unless just one has.
  SmallVector<int64_t> positions;
  /// Whether the group spans its subscripts' dimensions, as plain indices.
  bool isPlain = true;
  /// Whether those are neighbours too, so that merging makes them one.
  bool isDense = true;
};

/// Whether, once each group is merged, TMA can fetch lines of `inner`, one for
/// each position of `outer`.
bool isFetchable(ValueRange subscripts, MemRefType type, const Dims &inner,
                 const Dims &outer, const KernelFacts &facts);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_PLACEMENT_H
