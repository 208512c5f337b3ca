// An access along one row whose start or end need not fall between vectors.
//
//   memory   |. . . . . x x x|x x x x x x x x|x x . . . . . .|
//                  head           whole           tail
//
// Whether the vectors are aligned is found at run time. If they are not, the
// elements move one by one.

#ifndef KGEN_CONVERSION_TILETONVVM_RAGGEDROW_H
#define KGEN_CONVERSION_TILETONVVM_RAGGEDROW_H

#include "KGen/Conversion/Addressing.h"
#include "Thread.h"

namespace mlir::kgen::tile {

class RaggedRow {
public:
  /// The last of `subscripts` counts up along the tile; the others are scalars.
  /// Nothing is touched unless `isActive`, which may be null for true.
  RaggedRow(Thread &thread, const Memory &memory, MemRefType memoryType,
            ValueRange subscripts, VectorType type, Value isActive);

  /// This thread's vectors, in the order of its registers.
  SmallVector<Value> load();
  void store(ArrayRef<Value> vectors);

private:
  Value getAddress(Integer column, int64_t lane = 0);
  Integer isInside(Integer column, int64_t lane);
  Integer isWhole(Integer column);
  Integer isTouched(Integer column);
  Value loadElements(Integer column);
  Value clearOutside(Value vector, Integer column);

  Thread &thread;
  ImplicitLocOpBuilder &builder;
  Span span;
  VectorType type;
  int64_t width;
  /// In elements: the row's offset in the span, and its length.
  Integer start, length;
  Integer isActive, isAligned;
  /// Where each vector starts in the row.
  SmallVector<Integer> columns;
};

/// What each of some tiles holds in one of this thread's registers.
inline SmallVector<Value>
getElements(ValueRange tiles, const RegisterIndex &index, Thread &thread) {
  return llvm::map_to_vector(
      tiles, [&](Value tile) { return thread.get(tile, index); });
}

/// Reads memory that the kernel never writes, or gives zeros unless
/// `condition`, which may be null for true. `address` is aligned to the size.
Value loadIf(Value condition, VectorType type, Value address, Thread &thread);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_RAGGEDROW_H
