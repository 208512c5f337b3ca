// What it costs to bring an operand of tensor cores to shared memory.

#ifndef KGEN_SCHEDULE_FETCHING_H
#define KGEN_SCHEDULE_FETCHING_H

#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KernelFacts.h"

namespace mlir::kgen {

enum class Fetch : uint8_t {
  /// Rows that start on a line of the L2 cache, or an operand that needs no
  /// fetching.
  Aligned,
  /// Long rows that start on a sector, but within a line.
  Offset,
  /// Every other row starts within a sector.
  Straddling,
  /// The producer's threads copy rows that a tensor chooses.
  Gathered,
};

/// How an operand's lines along `dim` arrive.
Fetch getFetch(Value operand, StringAttr dim);

/// How many times as long as an aligned line such a line takes.
double getLineCost(Fetch fetch);

/// The clocks in which a GPU reads and writes all of a kernel's tensors once.
double countMemoryClocks(const KernelFacts &facts);

/// The elements of the tensor behind an access. A dynamic dimension counts as
/// long as its subscript's range is expected to be.
double countElements(const MemoryAccess &access, const KernelFacts &facts);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_FETCHING_H
