#include "KGen/Dialect/KGen/Utils/Strides.h"

#include <numeric>

using namespace mlir;
using namespace mlir::kgen;

static int64_t countInVector(MemRefType memory) {
  constexpr int64_t kVectorBits = 128;
  return kVectorBits / std::max(memory.getElementTypeBitWidth(), 8U);
}

SmallVector<int64_t> mlir::kgen::getStrides(MemRefType memory) {
  if (auto layout = dyn_cast<StridedLayoutAttr>(memory.getLayout()))
    return llvm::to_vector(layout.getStrides());
  SmallVector<int64_t> strides(memory.getRank(), 1);
  for (int64_t dim = memory.getRank() - 1; dim > 0; --dim)
    strides[dim - 1] =
        memory.isDynamicDim(dim) || ShapedType::isDynamic(strides[dim])
            ? ShapedType::kDynamic
            : strides[dim] * memory.getDimSize(dim);
  return strides;
}

std::optional<int64_t> mlir::kgen::getDistance(MemRefType memory,
                                               ArrayRef<int64_t> steps) {
  int64_t distance = 0;
  for (auto [step, stride] : llvm::zip_equal(steps, getStrides(memory))) {
    if (step == 0)
      continue;
    if (!llvm::isInt<32>(step) || !llvm::isInt<32>(stride) ||
        !llvm::isInt<32>(distance += step * stride))
      return std::nullopt;
  }
  return distance;
}

/// Like `getRowAlignment`, for the lines along `dim`.
static int64_t getAlignment(MemRefType memory, int64_t dim) {
  auto layout = dyn_cast<StridedLayoutAttr>(memory.getLayout());
  if (!layout)
    return memory.isDynamicDim(dim) ? 1 : memory.getDimSize(dim);
  int64_t alignment = layout.getOffset() == 0 ? countInVector(memory) : 1;
  for (int64_t stride : layout.getStrides().take_front(dim))
    if (ShapedType::isStatic(stride))
      alignment = std::gcd(alignment, stride);
  return alignment;
}

int64_t mlir::kgen::getRowAlignment(MemRefType memory) {
  return getAlignment(memory, memory.getRank() - 1);
}

bool mlir::kgen::hasAlignedRows(MemRefType memory) {
  return getRowAlignment(memory) % countInVector(memory) == 0;
}

int64_t mlir::kgen::getVectorLimit(MemRefType memory, int64_t dim) {
  dim += dim < 0 ? memory.getRank() : 0;
  if (memory.isDynamicDim(dim) || getStrides(memory)[dim] != 1)
    return 1;
  return std::gcd(memory.getDimSize(dim), getAlignment(memory, dim));
}

bool mlir::kgen::continuesOuter(MemRefType memory, int64_t dim) {
  if (isDense(memory))
    return true;
  SmallVector<int64_t> strides = getStrides(memory);
  if (memory.isDynamicDim(dim) || ShapedType::isDynamic(strides[dim]) ||
      ShapedType::isDynamic(strides[dim - 1]))
    return false;
  return memory.getDimSize(dim - 1) == 1 ||
         strides[dim - 1] == strides[dim] * memory.getDimSize(dim);
}

MemRefType mlir::kgen::joinDims(MemRefType memory, ArrayRef<bool> joins) {
  SmallVector<int64_t> shape, strides;
  for (auto [size, stride, isJoined] :
       llvm::zip_equal(memory.getShape(), getStrides(memory), joins)) {
    shape.push_back(isJoined ? shape.pop_back_val() * size : size);
    strides.pop_back_n(isJoined);
    strides.push_back(stride);
  }
  auto layout = dyn_cast<StridedLayoutAttr>(memory.getLayout());
  if (!layout)
    return memory.clone(shape);
  return MemRefType::get(
      shape, memory.getElementType(),
      StridedLayoutAttr::get(memory.getContext(), layout.getOffset(), strides));
}
