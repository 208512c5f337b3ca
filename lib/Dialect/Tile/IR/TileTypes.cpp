#include "KGen/Dialect/Tile/IR/TileTypes.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

#define GET_TYPEDEF_CLASSES
#include "KGen/Dialect/Tile/IR/TileTypes.cpp.inc"

void TileDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "KGen/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
}

LogicalResult SharedType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringAttr outerDim, int64_t outerSize,
                                 StringAttr innerDim, int64_t innerSize,
                                 Type elementType) {
  if (!elementType.isIntOrFloat() || elementType.getIntOrFloatBitWidth() < 8)
    return emitError() << "shared memory cannot hold " << elementType;
  int64_t width = kLeastLineBytes * 8 / elementType.getIntOrFloatBitWidth();
  for (auto [dim, size, unit] : {std::tuple(outerDim, outerSize, kSwizzleLines),
                                 std::tuple(innerDim, innerSize, width)})
    if (size < 1 || size % unit != 0)
      return emitError() << "a tile in shared memory needs a multiple of "
                         << unit << " along " << dim << ", but has " << size;
  return success();
}

int64_t SharedType::getLineBytes() const {
  return std::gcd(getInnerSize() * getElementBytes(), kLineBytes);
}

int64_t SharedType::getFootprint() const {
  constexpr int64_t kAlignment = kSwizzleLines * kLineBytes;
  return llvm::divideCeilSigned(getBytes(), kAlignment) * kAlignment;
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t stages, ArrayRef<Type> matrices) {
  if (stages < 1)
    return emitError() << "a ring needs at least 1 stage, but has " << stages;
  if (!llvm::all_of(matrices, llvm::IsaPred<SharedType>))
    return emitError() << "a ring holds only shared matrices";
  return success();
}

int64_t RingType::getSlotBytes() const {
  int64_t bytes = 0;
  for (Type matrix : getMatrices())
    bytes += cast<SharedType>(matrix).getFootprint();
  return bytes;
}

SmallVector<StringAttr> tile::getTileDims(Type type) {
  if (auto shared = dyn_cast<SharedType>(type))
    return {shared.getOuterDim(), shared.getInnerDim()};
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    if (auto layout = dyn_cast_or_null<LayoutAttr>(tensor.getEncoding()))
      return llvm::map_to_vector(layout.getSpreads(), [](SpreadAttr spread) {
        return spread.getDim();
      });
  return llvm::to_vector(getDims(type));
}

int64_t tile::getTileSize(Type type, StringAttr dim) {
  SmallVector<StringAttr> dims = getTileDims(type);
  size_t position = llvm::find(dims, dim) - dims.begin();
  if (position == dims.size())
    return 1;
  if (auto shared = dyn_cast<SharedType>(type))
    return position == 0 ? shared.getOuterSize() : shared.getInnerSize();
  return cast<ShapedType>(type).getDimSize(position);
}

LayoutAttr tile::getLayout(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return cast<LayoutAttr>(tensor.getEncoding());
  return LayoutAttr::get(type.getContext(), {});
}

Type tile::getTileType(LayoutAttr layout, Type elementType) {
  if (layout.getSpreads().empty())
    return elementType;
  auto shape = llvm::map_to_vector(layout.getSpreads(), [](SpreadAttr spread) {
    return countPositions(spread.getDigits());
  });
  return RankedTensorType::get(shape, elementType, layout);
}

Type tile::withElementType(Type type, Type elementType) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(elementType) : elementType;
}
