#include "TensorBox.h"
#include "KGen/Runtime/Error.h"
#include "Memory.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kgen;
using namespace kgen::emulator;
using llvm::formatv;

/// The bits that an im2col map has for each corner, and a copy for each tap.
static unsigned countPixelBits(const TensorMap &map) {
  return 16 / (map.dims.size() - 2);
}

/// The last place that a pixel may have along a dimension of the image.
static int64_t getLastPlace(const TensorMap &map, size_t dim) {
  return map.dims[dim + 1] - 1 + map.pixels->upperCorner[dim];
}

static llvm::Error validatePixels(const TensorMap &map) {
  const PixelBox &pixels = *map.pixels;
  if (map.dims.size() < 3 || pixels.steps.size() != map.dims.size() - 2)
    return badInput("im2col needs a rank of 3 to 5, and a step for each "
                    "dimension of the image");
  for (auto [dim, lower, upper, step] :
       llvm::enumerate(pixels.lowerCorner, pixels.upperCorner, pixels.steps)) {
    if (!llvm::isIntN(countPixelBits(map), lower) ||
        !llvm::isIntN(countPixelBits(map), upper))
      return badInput(formatv("the corners {0} and {1} do not fit {2} bits",
                              lower, upper, countPixelBits(map)));
    if (lower > getLastPlace(map, dim) || step < 1 || step > 8)
      return badInput("its pixel box is empty, or a step is not in [1, 8]");
  }
  return llvm::Error::success();
}

llvm::Error emulator::validate(const TensorMap &map) {
  size_t rank = map.dims.size();
  if (rank < 1 || rank > 5 || map.box.size() != rank)
    return badInput(formatv("it has rank {0} and a box of rank {1}, but needs "
                            "one rank from 1 to 5",
                            rank, map.box.size()));
  if (map.address % 16)
    return badInput("its address is no multiple of 16");
  for (int64_t size : map.dims)
    if (size > int64_t(1) << 32)
      return badInput(formatv("a size of {0} is over 2^32", size));
  for (int64_t stride : map.strides)
    if (stride % 16 || stride >= int64_t(1) << 40)
      return badInput(formatv(
          "a stride of {0} bytes is no multiple of 16 below 2^40", stride));
  for (auto [dim, size] : llvm::enumerate(map.box))
    if (int64_t most = map.pixels && dim + 1 == rank ? 1024 : 256;
        size < 1 || size > most)
      return badInput(
          formatv("a box size of {0} is not in [1, {1}]", size, most));

  int64_t rowBytes = map.box[0] * map.elementBytes;
  if (rowBytes % 16)
    return badInput(
        formatv("a box row of {0} bytes is no multiple of 16", rowBytes));
  if (!llvm::is_contained({0u, 32u, 64u, 128u}, map.swizzle))
    return badInput(formatv("there is no swizzle of {0} bytes", map.swizzle));
  // The driver also takes a narrower row, but nothing documents its layout.
  if (map.swizzle && rowBytes != map.swizzle)
    return badInput(formatv("a box row of {0} bytes does not match the swizzle "
                            "of {1}",
                            rowBytes, map.swizzle));
  return map.pixels ? validatePixels(map) : llvm::Error::success();
}

llvm::StringRef TensorBox::findIllegalPixels() const {
  if (taps.size() != (map->pixels ? map->dims.size() - 2 : 0))
    return "the copy's mode is not its tensor map's";
  for (auto [dim, tap] : llvm::enumerate(taps)) {
    if (!llvm::isUIntN(countPixelBits(*map), tap))
      return "an im2col offset is out of range";
    if (coordinates[dim + 1] < map->pixels->lowerCorner[dim] ||
        coordinates[dim + 1] > getLastPlace(*map, dim))
      return "the first pixel is outside the pixel box";
  }
  return "";
}

int64_t TensorBox::getBytes() const {
  return llvm::product_of(map->box, map->elementBytes);
}

/// Moves coordinates on to the box's next row.
static void advance(const TensorBox &box, Shape &at) {
  const TensorMap &map = *box.map;
  for (size_t dim = 1; dim + 1 < at.size(); ++dim) {
    if (map.pixels ? (at[dim] += map.pixels->steps[dim - 1]) <=
                         getLastPlace(map, dim - 1)
                   : ++at[dim] < box.coordinates[dim] + map.box[dim])
      return;
    at[dim] =
        map.pixels ? map.pixels->lowerCorner[dim - 1] : box.coordinates[dim];
  }
  ++at.back();
}

/// The address of the start of the tensor's row at some coordinates.
static std::optional<Address> findRow(const TensorBox &box, const Shape &at) {
  const TensorMap &map = *box.map;
  Address address = map.address;
  for (size_t dim = 1; dim < map.dims.size(); ++dim) {
    int64_t position =
        at[dim] + (dim <= box.taps.size() ? box.taps[dim - 1] : 0);
    if (position < 0 || position >= map.dims[dim])
      return std::nullopt;
    address += position * map.strides[dim - 1];
  }
  return address;
}

void TensorBox::forEachChunk(
    llvm::function_ref<void(uint32_t, Extent)> visit) const {
  int64_t rowBytes = map->box[0] * map->elementBytes;
  int64_t first = coordinates[0] * map->elementBytes;
  int64_t end = map->dims[0] * map->elementBytes;
  uint32_t offset = sharedOffset;
  Shape place = coordinates;
  for (int64_t row = 0, rows = getBytes() / rowBytes; row < rows; ++row) {
    std::optional<Address> start = findRow(*this, place);
    advance(*this, place);
    for (int64_t at = first; at < first + rowBytes; at += chunkBytes) {
      Extent inside;
      if (start && at >= 0 && at < end)
        inside = {*start + at, std::min<int64_t>(chunkBytes, end - at)};
      visit(applySwizzle(offset, map->swizzle), inside);
      offset += chunkBytes;
    }
  }
}
