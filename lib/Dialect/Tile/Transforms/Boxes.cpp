#include "Boxes.h"

#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "PixelWalks.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

// The limits of cuTensorMapEncodeTiled, and of its 32-bit coordinates.
constexpr int64_t kMaxRank = 5;
constexpr int64_t kMaxBoxSize = 256;
constexpr int64_t kAlignmentBytes = 16;
constexpr int64_t kMaxSize = 1 << 30;

static bool hasTensorMap(MemRefType memory) {
  return memory.getRank() >= 2 && memory.getRank() <= kMaxRank &&
         llvm::all_of(memory.getShape(),
                      [](int64_t size) {
                        return ShapedType::isDynamic(size) ||
                               (size > 0 && size <= kMaxSize);
                      }) &&
         hasAlignedRows(memory);
}

std::optional<Box> tile::matchMatrix(ValueRange subscripts, Type tile,
                                     ProgressionAnalysis &analysis) {
  SmallVector<StringAttr> dims = getTileDims(tile);
  if (dims.size() != 2)
    return std::nullopt;

  Box box{};
  for (StringAttr dim : dims) {
    SmallVector<int64_t> counting;
    for (auto [position, subscript] : llvm::enumerate(subscripts)) {
      auto run = analysis.get(subscript, dim, getTileSize(tile, dim));
      if (!run || run->step < 0 || run->step > 1)
        return std::nullopt;
      if (run->step == 1)
        counting.push_back(static_cast<int64_t>(position));
    }
    if (counting.size() != 1)
      return std::nullopt;
    if (counting.front() + 1 == std::ssize(subscripts)) {
      box.innerDim = dim;
    } else {
      box.outerDim = dim;
      box.outerPosition = counting.front();
    }
  }
  return box.outerDim && box.innerDim ? std::optional(box) : std::nullopt;
}

bool tile::isAlignedForTma(MemRefType memory, ValueRange subscripts, Type tile,
                           Box box, ProgressionAnalysis &analysis) {
  int64_t bytes = memory.getElementTypeBitWidth() / 8;
  auto run = analysis.get(subscripts.back(), box.innerDim,
                          getTileSize(tile, box.innerDim));
  return bytes > 0 && hasTensorMap(memory) &&
         run->alignment * bytes % kAlignmentBytes == 0;
}

/// Matches a load whose channels count along its last subscript alone.
static std::optional<Box> matchPixels(LoadOp load,
                                      ProgressionAnalysis &analysis) {
  SmallVector<StringAttr> dims = getTileDims(load.getType());
  if (dims.size() != 2)
    return std::nullopt;
  Value last = load.getSubscripts().back();
  bool isSwapped = getTileSize(last.getType(), dims[0]) > 1;
  Box box{dims[isSwapped], dims[!isSwapped], 0};
  auto run = analysis.get(last, box.innerDim,
                          getTileSize(load.getType(), box.innerDim));
  if (!run || run->step != 1 || getTileSize(last.getType(), box.outerDim) > 1)
    return std::nullopt;
  std::tie(box.walk, box.pixels) = matchPixelWalk(load, box.outerDim, analysis);
  return box.walk ? std::optional(box) : std::nullopt;
}

std::optional<Box> tile::matchBox(LoadOp load, ProgressionAnalysis &analysis) {
  MemRefType memory = load.getMemory().getType();
  Type tile = load.getType();
  std::optional<Box> box = matchMatrix(load.getSubscripts(), tile, analysis);
  if (!box)
    box = matchPixels(load, analysis);
  if (!box ||
      !isAlignedForTma(memory, load.getSubscripts(), tile, *box, analysis))
    return std::nullopt;
  int64_t lineBytes =
      getTileSize(tile, box->innerDim) * memory.getElementTypeBitWidth() / 8;
  return getTileSize(tile, box->outerDim) <= kMaxBoxSize &&
                 lineBytes % SharedType::kLeastLineBytes == 0
             ? box
             : std::nullopt;
}
