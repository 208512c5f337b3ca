// How a kernel's tensor lies in memory. It is dense and starts at a multiple of
// 16 bytes, unless it has the layout of a `kgen.view`. All counts are of
// elements.

#ifndef KGEN_DIALECT_KGEN_UTILS_STRIDES_H
#define KGEN_DIALECT_KGEN_UTILS_STRIDES_H

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::kgen {

/// Whether the tensor has no gaps, and an aligned start.
inline bool isDense(MemRefType memory) {
  return memory.getLayout().isIdentity();
}

/// Dynamic where only the running code knows them.
SmallVector<int64_t> getStrides(MemRefType memory);

/// The distance between the elements at two subscripts, if it is known and
/// fits 32 bits. `steps` is their difference.
std::optional<int64_t> getDistance(MemRefType memory, ArrayRef<int64_t> steps);

/// A number that divides the place of each row's first element, counted from a
/// multiple of 16 bytes.
int64_t getRowAlignment(MemRefType memory);

/// Whether every row starts at a multiple of 16 bytes, as TMA needs.
bool hasAlignedRows(MemRefType memory);

/// A vector along `dim` is contiguous, aligned, and wholly inside or wholly
/// outside, if its length divides both this and its first subscript. Only
/// dimensions of one element may follow `dim`, which by default is the last.
int64_t getVectorLimit(MemRefType memory, int64_t dim = -1);

/// Whether a dimension follows the one before it with no gap, so that the two
/// can be taken as one.
bool continuesOuter(MemRefType memory, int64_t dim);

/// Takes each dimension that `joins` together with the one before it.
MemRefType joinDims(MemRefType memory, ArrayRef<bool> joins);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_STRIDES_H
