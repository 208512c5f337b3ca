// Swizzled shared memory, and how threads write their registers to it.

#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kLineBytes = SharedType::kLineBytes;

Integer tile::swizzle(Integer line, Integer byte) {
  return line * kLineBytes +
         (byte ^ line % SharedType::kSwizzleLines * kPieceBytes);
}

void tile::storeShared(ArrayRef<Value> elements, Integer offset,
                       Thread &thread) {
  unsigned bits = elements.front().getType().getIntOrFloatBitWidth();
  Value vector = thread.pack(llvm::map_to_vector(elements, [&](Value each) {
    return bits > 8 ? each : toBits(thread.builder, each);
  }));
  LLVM::StoreOp::create(thread.builder, vector, thread.getSharedPointer(offset),
                        elements.size() * bits / 8);
}

void tile::fenceAsyncProxy(Thread &thread) {
  NVVM::FenceProxyOp::create(thread.builder, NVVM::ProxyKind::async_shared,
                             thread.builder.getAttr<NVVM::SharedSpaceAttr>(
                                 NVVM::SharedSpace::shared_cta));
}

SmallVector<Value> tile::getCoordinates(ValueRange origin, int64_t outer,
                                        Value line, Value column,
                                        Thread &thread) {
  // Further out than this a box misses any tensor that has a tensor map.
  constexpr int64_t kFar = int64_t{1} << 30;
  auto coordinates = llvm::map_to_vector(origin, [&](Value each) -> Value {
    return thread.getScalar(each).max(-kFar).min(kFar).to(32);
  });
  coordinates[outer] = thread.wrap(coordinates[outer]) + line;
  coordinates.back() = thread.wrap(coordinates.back()) + column;
  std::reverse(coordinates.begin(), coordinates.end());
  return coordinates;
}

void tile::lower(StashOp stash, Thread &thread) {
  SharedType type = stash.getMatrix().getType();
  LayoutAttr layout = getLayout(stash.getValue().getType());
  StringAttr outer = type.getOuterDim(), inner = type.getInnerDim();
  ArrayRef<Digit> lines = layout.lookup(outer).getDigits();
  ArrayRef<Digit> columns = layout.lookup(inner).getDigits();
  int64_t width = countConsecutive(columns);

  Integer firstLine =
      thread.getScalar(stash.getFirstLine()).to(32) + thread.getPosition(lines);
  Integer firstByte = thread.getPosition(columns) * type.getElementBytes();
  for (int64_t row : llvm::seq(countRegisters(lines))) {
    for (int64_t column = 0; column < countRegisters(columns);
         column += width) {
      auto elements = llvm::map_to_vector(
          llvm::seq(column, column + width), [&](int64_t each) {
            return thread.get(stash.getValue(), {{outer, row}, {inner, each}});
          });
      Integer byte =
          firstByte + getPosition(columns, 0, column) * type.getElementBytes();
      Integer offset =
          thread.getScalar(stash.getMatrix()) +
          byte / kLineBytes * type.getPanelBytes() +
          swizzle(firstLine + getPosition(lines, 0, row), byte % kLineBytes);
      storeShared(elements, offset, thread);
    }
  }
}
