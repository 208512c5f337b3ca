// Where the elements of a kernel's tensor are.

#ifndef KGEN_CONVERSION_ADDRESSING_H
#define KGEN_CONVERSION_ADDRESSING_H

#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"

namespace mlir::kgen {

/// How many elements past the tensor's pointer the one at `subscripts` lies,
/// in `bits` bits.
Integer getOffset(ImplicitLocOpBuilder &builder, const Memory &memory,
                  ArrayRef<Value> subscripts, unsigned bits = 64);

/// The memory that a load of whole vectors may touch: from the multiple of 16
/// bytes at or before a tensor's first element, up to its last one. On a GPU
/// every allocation starts at such a multiple.
struct Span {
  /// The tensor has no negative stride.
  Span(ImplicitLocOpBuilder &builder, const Memory &memory, MemRefType type);

  Value start;
  /// In elements: those ahead of the tensor's first, and all of them.
  Integer lead, length;
};

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_ADDRESSING_H
