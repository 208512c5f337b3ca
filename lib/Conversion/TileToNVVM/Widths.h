// The sizes in which a GPU moves data.

#ifndef KGEN_CONVERSION_TILETONVVM_WIDTHS_H
#define KGEN_CONVERSION_TILETONVVM_WIDTHS_H

#include "KGen/Dialect/Tile/IR/TileTypes.h"

namespace mlir::kgen::tile {

constexpr int64_t kWordBytes = 4, kWordBits = 32;
/// The widest access that a thread can make.
constexpr int64_t kVectorBytes = 16, kVectorWords = kVectorBytes / kWordBytes;
constexpr int64_t kLineBytes = SharedType::kLineBytes;
constexpr int64_t kBarrierBytes = 8;
/// The rows of an accumulator's slab that one warp holds.
constexpr int64_t kWarpRows = 16;

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_WIDTHS_H
