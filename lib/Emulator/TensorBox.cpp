#include "TensorBox.h"
#include "KGen/Runtime/Error.h"
#include "Memory.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kgen;
using namespace kgen::emulator;
using llvm::formatv;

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
  for (int64_t size : map.box)
    if (size < 1 || size > 256)
      return badInput(formatv("a box size of {0} is not in [1, 256]", size));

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
  return llvm::Error::success();
}

int64_t TensorBox::getBytes() const {
  return llvm::product_of(map->box, map->elementBytes);
}

/// The address of the start of the tensor's row that holds the box's `row`.
static std::optional<Address> findRow(const TensorBox &box, int64_t row) {
  const TensorMap &map = *box.map;
  Address address = map.address;
  for (size_t dim = 1; dim < map.dims.size(); ++dim) {
    int64_t position = box.coordinates[dim] + row % map.box[dim];
    if (position < 0 || position >= map.dims[dim])
      return std::nullopt;
    address += position * map.strides[dim - 1];
    row /= map.box[dim];
  }
  return address;
}

void TensorBox::forEachChunk(
    llvm::function_ref<void(uint32_t, Extent)> visit) const {
  int64_t rowBytes = map->box[0] * map->elementBytes;
  int64_t first = coordinates[0] * map->elementBytes;
  int64_t end = map->dims[0] * map->elementBytes;
  uint32_t offset = sharedOffset;
  for (int64_t row = 0, rows = getBytes() / rowBytes; row < rows; ++row) {
    std::optional<Address> start = findRow(*this, row);
    for (int64_t at = first; at < first + rowBytes; at += chunkBytes) {
      Extent inside;
      if (start && at >= 0 && at < end)
        inside = {*start + at, std::min<int64_t>(chunkBytes, end - at)};
      visit(applySwizzle(offset, map->swizzle), inside);
      offset += chunkBytes;
    }
  }
}
