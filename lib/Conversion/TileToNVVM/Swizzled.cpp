// Writing registers to swizzled shared memory: the producer's operands, and
// results on their way to a TMA store.

#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kLineBytes = SharedType::kLineBytes;
constexpr int64_t kPieceBytes = 16;
/// The rows of an accumulator's slab that one warp holds.
constexpr int64_t kWarpRows = 16;

/// Where a byte of a line is kept in its panel.
static Integer swizzle(Integer line, Integer byte) {
  return line * kLineBytes +
         (byte ^ line % SharedType::kSwizzleLines * kPieceBytes);
}

static void storeShared(ArrayRef<Value> elements, Integer offset,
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

namespace {

/// A warp's store of an accumulator's tile, 16 lines of 128 bytes at a time.
class WarpStore {
public:
  WarpStore(StoreAsyncOp store, Thread &thread)
      : store(store), thread(thread), builder(thread.builder),
        layout(getLayout(store.getValue().getType())),
        rows(store.getRowsAttr()),
        elementBytes(store.getValue().getType().getElementTypeBitWidth() / 8),
        eightsPerLine(kLineBytes / elementBytes / 8) {
    SmallVector<StringAttr> dims = getTileDims(store.getValue().getType());
    columns = dims[dims[0] == rows];
  }

  void emit(int64_t staging);

private:
  /// The two neighbours that a thread holds in a row and eight columns.
  std::array<Value, 2> getPair(int64_t row, int64_t eight) {
    return {
        thread.get(store.getValue(), {{rows, row}, {columns, 2 * eight}}),
        thread.get(store.getValue(), {{rows, row}, {columns, 2 * eight + 1}})};
  }
  void stageMatrices(Integer buffer, int64_t slab, int64_t firstEight);
  void stagePairs(Integer buffer, int64_t slab, int64_t firstEight);

  StoreAsyncOp store;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  LayoutAttr layout;
  StringAttr rows, columns;
  int64_t elementBytes, eightsPerLine;
};

} // namespace

/// stmatrix takes four 8x8 matrices of 16-bit elements, and from each lane the
/// address of one of their 32 rows.
void WarpStore::stageMatrices(Integer buffer, int64_t slab,
                              int64_t firstEight) {
  for (int64_t eight = 0; eight < eightsPerLine; eight += 2) {
    SmallVector<Value> words;
    for (int64_t matrix : llvm::seq(4))
      words.push_back(LLVM::BitcastOp::create(
          builder, builder.getI32Type(),
          thread.pack(getPair(2 * slab + matrix % 2,
                              firstEight + eight + matrix / 2))));
    Integer lane = thread.getLane();
    Integer offset =
        swizzle(lane % kWarpRows, (lane / kWarpRows + eight) * kPieceBytes);
    NVVM::StMatrixOp::create(builder, thread.getSharedPointer(buffer + offset),
                             words, NVVM::MMALayout::row,
                             builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                             NVVM::LdStMatrixEltType::B16);
  }
}

void WarpStore::stagePairs(Integer buffer, int64_t slab, int64_t firstEight) {
  Integer lane = thread.getLane();
  for (int64_t eight : llvm::seq(eightsPerLine))
    for (int64_t half : {0, 1})
      storeShared(getPair(2 * slab + half, firstEight + eight),
                  buffer + swizzle(lane / 4 + 8 * half,
                                   (lane % 4 * 2 + 8 * eight) * elementBytes),
                  thread);
}

void WarpStore::emit(int64_t staging) {
  ArrayRef<Digit> rowDigits = layout.lookup(rows).getDigits();
  auto outer = static_cast<int64_t>(store.getOuter());
  Value map = thread.getTensorMap(store.getMemory(), outer, kWarpRows);
  Value isLeader = thread.getLane().equals(0);
  Integer buffers = thread.getWarp() * kStagingBytesPerWarp + staging;
  // The leader holds the warp's first row.
  Integer firstRow = thread.getPosition(rowDigits);
  int64_t eights = getTileSize(store.getValue().getType(), columns) / 8;

  int64_t turn = 0;
  for (int64_t slab : llvm::seq(countRegisters(rowDigits) / 2)) {
    for (int64_t eight = 0; eight < eights; eight += eightsPerLine, ++turn) {
      Integer buffer = buffers + turn % 2 * kWarpRows * kLineBytes;
      // TMA must have read what was last staged in this buffer.
      thread.when(isLeader, [&] {
        NVVM::CpAsyncBulkWaitGroupOp::create(builder, turn == 0 ? 0 : 1,
                                             builder.getUnitAttr());
      });
      NVVM::SyncWarpOp::create(builder, thread.i32(-1));
      if (elementBytes == 2)
        stageMatrices(buffer, slab, eight);
      else
        stagePairs(buffer, slab, eight);
      fenceAsyncProxy(thread);
      NVVM::SyncWarpOp::create(builder, thread.i32(-1));

      thread.when(isLeader, [&] {
        NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
            builder, map, thread.getSharedPointer(buffer),
            getCoordinates(store.getOrigin(), outer,
                           firstRow + getPosition(rowDigits, 0, 2 * slab),
                           thread.i32(8 * eight), thread),
            /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
            /*predicate=*/Value());
        NVVM::CpAsyncBulkCommitGroupOp::create(builder);
      });
    }
  }
}

void tile::lower(StoreAsyncOp store, int64_t staging, Thread &thread) {
  WarpStore(store, thread).emit(staging);
}
