#include "Boxes.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

// The limits of cuTensorMapEncodeTiled, and of its 32-bit coordinates.
constexpr int64_t kMaxRank = 5;
constexpr int64_t kMaxBoxSize = 256;
constexpr int64_t kAlignmentBytes = 16;
constexpr int64_t kMaxSize = 1 << 30;

static bool hasTensorMap(MemRefType memory, int64_t alignment) {
  return memory.getRank() >= 2 && memory.getRank() <= kMaxRank &&
         llvm::all_of(memory.getShape(),
                      [](int64_t size) {
                        return ShapedType::isDynamic(size) ||
                               (size > 0 && size <= kMaxSize);
                      }) &&
         memory.getShape().back() > 0 &&
         memory.getShape().back() % alignment == 0;
}

std::optional<Box> tile::matchBox(MemRefType memory, ValueRange subscripts,
                                  Type tile, ProgressionAnalysis &analysis) {
  int64_t bytes = memory.getElementTypeBitWidth() / 8;
  SmallVector<StringAttr> dims = getTileDims(tile);
  if (bytes == 0 || dims.size() != 2 ||
      !hasTensorMap(memory, kAlignmentBytes / bytes))
    return std::nullopt;

  Box box{};
  for (StringAttr dim : dims) {
    int64_t size = getTileSize(tile, dim);
    SmallVector<int64_t> counting;
    for (auto [position, subscript] : llvm::enumerate(subscripts)) {
      std::optional<Progression> run = analysis.get(subscript, dim, size);
      if (!run || run->step < 0 || run->step > 1)
        return std::nullopt;
      if (run->step == 1)
        counting.push_back(static_cast<int64_t>(position));
    }
    if (counting.size() != 1)
      return std::nullopt;
    if (counting.front() < memory.getRank() - 1 && size <= kMaxBoxSize) {
      box.outerDim = dim;
      box.outerPosition = counting.front();
    } else if (counting.front() == memory.getRank() - 1 &&
               size * bytes % SharedType::kLineBytes == 0 &&
               analysis.get(subscripts.back(), dim, size)->alignment * bytes %
                       kAlignmentBytes ==
                   0) {
      box.innerDim = dim;
    }
  }
  return box.outerDim && box.innerDim ? std::optional(box) : std::nullopt;
}
