// Tensor maps: which are valid, and where the bytes of a box lie.

#ifndef KGEN_EMULATOR_TENSORBOX_H
#define KGEN_EMULATOR_TENSORBOX_H

#include "KGen/Runtime/Device.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace kgen::emulator {

/// Applies the documented rules of `cuTensorMapEncodeTiled` and
/// `cuTensorMapEncodeIm2col`.
llvm::Error validate(const TensorMap &map);

/// What one TMA instruction copies.
struct TensorBox {
  const TensorMap *map;
  /// Of its first element, innermost first.
  Shape coordinates;
  uint32_t sharedOffset;
  /// For an im2col map, how far each pixel is moved.
  Shape taps = {};

  /// Why an im2col copy is illegal; empty if it is not.
  llvm::StringRef findIllegalPixels() const;

  int64_t getBytes() const;

  /// Visits each 16-byte chunk with its offset in shared memory, and those of
  /// its bytes in global memory that are inside the tensor.
  void forEachChunk(llvm::function_ref<void(uint32_t, Extent)> visit) const;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_TENSORBOX_H
