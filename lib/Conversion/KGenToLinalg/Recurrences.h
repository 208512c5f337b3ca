// A recurrence as a scan: a parallel one if it is linear, else a serial one.

#ifndef KGEN_CONVERSION_KGENTOLINALG_RECURRENCES_H
#define KGEN_CONVERSION_KGENTOLINALG_RECURRENCES_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"

namespace mlir::kgen {

/// A recurrence that a scan can carry, with all that does not depend on its
/// earlier elements evaluated.
struct RecurrenceTerms {
  Block &body;
  const Recurrence &recurrence;
  /// The kernel's value for one that the recurrence does not feed.
  function_ref<Value(Value)> lookup;
};

/// Gives the statement's elements.
Value buildRecurrence(KernelBuilder &builder, const RecurrenceTerms &terms);

/// The same, or null unless the recurrence is linear and of a low order.
Value tryBuildLinearRecurrence(KernelBuilder &builder,
                               const RecurrenceTerms &terms);

/// Scans states along the iota `step`, and gives the prefixes of their first
/// part. The parts are broadcast to one shape, and all start as zeros.
Value scanFromZeros(KernelBuilder &builder, Value step, ArrayRef<Value> state,
                    bool isSerial, KernelBuilder::MergeFn merge);

/// The type in which arithmetic takes a value that is stored as `type`.
Type getComputeType(Type type);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_KGENTOLINALG_RECURRENCES_H
