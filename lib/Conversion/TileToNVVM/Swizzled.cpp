// Swizzled shared memory, and how threads write their registers to it.

#include "KGen/Conversion/Addressing.h"
#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

Integer tile::swizzle(Integer line, Integer byte, int64_t lineBytes) {
  Integer flip = line / (kLineBytes / lineBytes) % (lineBytes / kPieceBytes);
  return line * lineBytes + (byte ^ flip * kPieceBytes);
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

/// Calls `visit` for each run of `width` elements that a thread holds of a
/// tile, with its place in a shared matrix.
static void forEachRun(Value matrix, LayoutAttr layout, Integer firstLine,
                       int64_t width, Thread &thread,
                       function_ref<void(RegisterIndex, Integer)> visit) {
  auto type = cast<SharedType>(matrix.getType());
  StringAttr outer = type.getOuterDim(), inner = type.getInnerDim();
  ArrayRef<Digit> lines = layout.lookup(outer).getDigits();
  ArrayRef<Digit> columns = layout.lookup(inner).getDigits();
  firstLine = firstLine + thread.getPosition(lines);
  Integer firstByte = thread.getPosition(columns) * type.getElementBytes();
  for (int64_t row : llvm::seq(countRegisters(lines))) {
    for (int64_t column = 0; column < countRegisters(columns);
         column += width) {
      Integer byte =
          firstByte + getPosition(columns, 0, column) * type.getElementBytes();
      visit({{outer, row}, {inner, column}},
            thread.getScalar(matrix) +
                byte / type.getLineBytes() * type.getPanelBytes() +
                swizzle(firstLine + getPosition(lines, 0, row),
                        byte % type.getLineBytes(), type.getLineBytes()));
    }
  }
}

void tile::lower(StashOp stash, Thread &thread) {
  LayoutAttr layout = getLayout(stash.getValue().getType());
  StringAttr inner = stash.getMatrix().getType().getInnerDim();
  int64_t width = countConsecutive(layout.lookup(inner).getDigits());
  forEachRun(stash.getMatrix(), layout,
             thread.getScalar(stash.getFirstLine()).to(32), width, thread,
             [&](RegisterIndex index, Integer offset) {
               SmallVector<Value> elements;
               for (; std::ssize(elements) < width; ++index[inner])
                 elements.push_back(thread.get(stash.getValue(), index));
               storeShared(elements, offset, thread);
             });
}

void tile::lower(GatherAsyncOp gather, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  const Memory &memory = thread.memories.at(gather.getMemory());
  int64_t elementBytes = gather.getMatrix().getType().getElementBytes();
  int64_t width = gather.getWidthAttr().getInt(), bytes = width * elementBytes;
  auto copy = [&](RegisterIndex index, Integer destination) {
    SmallVector<Value> subscripts;
    Integer isInside(builder, 1, 1);
    for (auto [each, size] : llvm::zip(gather.getSubscripts(), memory.sizes)) {
      Integer subscript = thread.wrap(thread.get(each, index)).to(64);
      subscripts.push_back(subscript);
      isInside = isInside & subscript.compare(arith::CmpIPredicate::ult, size);
    }
    Value source = LLVM::GEPOp::create(
        builder, memory.pointer.getType(),
        builder.getIntegerType(8 * elementBytes), memory.pointer,
        Value(getOffset(builder, memory, subscripts)));
    // Only whole pieces may bypass the L1 cache.
    NVVM::CpAsyncOp::create(
        builder, thread.getSharedPointer(destination), source, bytes,
        bytes == kPieceBytes ? NVVM::LoadCacheModifierKind::CG
                             : NVVM::LoadCacheModifierKind::CA,
        isInside.select(thread.i32(bytes), 0));
  };
  forEachRun(gather.getMatrix(), gather.getLayout(), thread.i32(0), width,
             thread, copy);
}
