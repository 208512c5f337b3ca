// A result's way to global memory: each warp writes its rows of an accumulator
// to shared memory, where they become whole lines.

#include "KGen/Conversion/Addressing.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "Lowerings.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kWarps = kWarpgroupSize / kWarpSize;

namespace {

/// A warp's store of an accumulator's tile, 16 lines of 128 bytes at a time.
class WarpStore {
public:
  WarpStore(StoreAsyncOp store, Thread &thread)
      : store(store), thread(thread), builder(thread.builder),
        layout(getLayout(store.getValue().getType())),
        rows(store.getRowsAttr()),
        elementBytes(store.getValue().getType().getElementTypeBitWidth() / 8),
        eightsPerLine(kLineBytes / elementBytes / 8),
        isLeader(thread.getLane().equals(0)) {
    SmallVector<StringAttr> dims = getTileDims(store.getValue().getType());
    columns = dims[dims[0] == rows];
  }

  void emit(int64_t staging, Value warpgroupBarrier);

private:
  /// The two neighbours that a thread holds in a row and eight columns.
  std::array<Value, 2> getPair(int64_t row, int64_t eight) {
    return {
        thread.get(store.getValue(), {{rows, row}, {columns, 2 * eight}}),
        thread.get(store.getValue(), {{rows, row}, {columns, 2 * eight + 1}})};
  }
  void stageMatrices(Integer buffer, int64_t slab, int64_t firstEight);
  void stagePairs(Integer buffer, int64_t slab, int64_t firstEight);
  void stage(Integer buffer, int64_t slab, int64_t firstEight);
  void sendByTma(Integer buffer, Integer row, Integer column);
  int64_t countAligned();
  void sendByLanes(Integer buffer, Integer row, Integer column);
  Integer getWarpInGroup() { return thread.getWarp() % kWarps; }

  StoreAsyncOp store;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  LayoutAttr layout;
  StringAttr rows, columns;
  int64_t elementBytes, eightsPerLine;
  /// The first lane, which speaks to TMA.
  Value isLeader;
};

} // namespace

/// stmatrix takes four 8x8 matrices of 16-bit elements, and from each lane the
/// address of one of their 32 rows. Transposed, each 16 columns become a
/// quarter of the lines in another warp's buffer.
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
    if (store.getTransposed())
      offset =
          swizzle(lane % 8 + lane / kWarpRows * 8,
                  (getWarpInGroup() * 2 + lane / 8 % 2) * kPieceBytes) +
          (thread.i32(eight / 2) - getWarpInGroup()) * kStagingBytesPerWarp;
    NVVM::StMatrixOp::create(
        builder, thread.getSharedPointer(buffer + offset), words,
        store.getTransposed() ? NVVM::MMALayout::col : NVVM::MMALayout::row,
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

void WarpStore::stage(Integer buffer, int64_t slab, int64_t firstEight) {
  if (elementBytes == 2)
    stageMatrices(buffer, slab, firstEight);
  else
    stagePairs(buffer, slab, firstEight);
  if (!store.getRagged())
    fenceAsyncProxy(thread);
}

void WarpStore::sendByTma(Integer buffer, Integer row, Integer column) {
  auto outer = static_cast<int64_t>(store.getOuter());
  Value map = thread.getTensorMap(store.getMemory(), outer, kWarpRows);
  thread.when(isLeader, [&] {
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        builder, map, thread.getSharedPointer(buffer),
        getCoordinates(store.getOrigin(), outer, row, column, thread),
        /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
        /*predicate=*/Value());
    NVVM::CpAsyncBulkCommitGroupOp::create(builder);
  });
}

/// How many elements a lane can write at once, wherever its line starts.
int64_t WarpStore::countAligned() {
  MemRefType memory = store.getMemory().getType();
  auto start = thread.progressions.get(store.getOrigin().back(), columns, 1);
  if (!start)
    return 1;
  return std::gcd(std::gcd(getVectorLimit(memory), start->alignment),
                  8 / std::min<int64_t>(elementBytes, 8));
}

/// Neighbouring lanes write neighbouring elements, so each instruction fills
/// sectors wherever its line starts.
void WarpStore::sendByLanes(Integer buffer, Integer row, Integer column) {
  const Memory &memory = thread.memories.at(store.getMemory());
  size_t outer = store.getOuter();
  auto corner = llvm::map_to_vector(
      store.getOrigin(), [&](Value each) { return thread.getScalar(each); });
  corner[outer] = corner[outer] + row.to(64);
  corner.back() = corner.back() + column.to(64);
  SmallVector<Value> nextLine(corner.size(), Integer(builder, 0));
  nextLine[outer] = Integer(builder, 1);
  Integer offset =
      getOffset(builder, memory, llvm::to_vector_of<Value>(corner));
  Integer stride = getOffset(builder, memory, nextLine);

  auto isInside = [&](Integer line, Integer across) {
    SmallVector<Integer> subscripts = corner;
    subscripts[outer] = corner[outer] + line.to(64);
    subscripts.back() = corner.back() + across.to(64);
    Integer all(builder, 1, 1);
    for (auto [subscript, size] : llvm::zip(subscripts, memory.sizes))
      all = all & subscript.compare(arith::CmpIPredicate::ult, size);
    return all;
  };
  Type element = builder.getIntegerType(8 * elementBytes);
  auto advance = [&](Value pointer, Integer elements) -> Value {
    return LLVM::GEPOp::create(builder, pointer.getType(), element, pointer,
                               Value(elements));
  };
  int64_t vector = countAligned();
  auto load = [&](Integer line, Integer across) -> Value {
    return LLVM::LoadOp::create(
        builder, builder.getIntegerType(8 * elementBytes * vector),
        thread.getSharedPointer(buffer + swizzle(line, across * elementBytes)));
  };
  Value start = advance(memory.pointer, offset);
  auto write = [&](Value value, Integer line, Integer across) {
    LLVM::StoreOp::create(
        builder, value,
        advance(advance(start, across.to(64)), stride * line.to(64)));
  };

  int64_t width = 8 * eightsPerLine,
          steps = kWarpRows * width / (kWarpSize * vector);
  auto locate = [&](Integer step) {
    Integer first = step * (kWarpSize * vector),
            lane = thread.getLane() * vector;
    return std::pair(first / width + lane / width,
                     first % width + lane % width);
  };
  // All the loads come first, so that the warp waits for them once.
  auto copyWhole = [&]() -> Registers {
    auto places = llvm::map_to_vector(llvm::seq(steps), [&](int64_t step) {
      return locate(thread.i32(step));
    });
    auto values = llvm::map_to_vector(
        places, [&](auto place) { return load(place.first, place.second); });
    for (auto [value, place] : llvm::zip(values, places))
      write(value, place.first, place.second);
    return {};
  };
  auto copyEdge = [&]() -> Registers {
    auto loop = scf::ForOp::create(builder, thread.i32(0), thread.i32(steps),
                                   thread.i32(1));
    keepRolled(loop);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    auto [line, across] = locate(thread.wrap(loop.getInductionVar()));
    thread.when(isInside(line, across),
                [&] { write(load(line, across), line, across); });
    return {};
  };
  thread.choose(isInside(thread.i32(0), thread.i32(0)) &
                    isInside(thread.i32(kWarpRows - 1), thread.i32(width - 1)),
                {}, copyWhole, copyEdge);
}

void WarpStore::emit(int64_t staging, Value warpgroupBarrier) {
  ArrayRef<Digit> rowDigits = layout.lookup(rows).getDigits();
  Integer buffers = thread.getWarp() * kStagingBytesPerWarp + staging;
  Integer firstRow = thread.getPosition(rowDigits) - thread.getLane() / 4;
  int64_t eights = getTileSize(store.getValue().getType(), columns) / 8;
  auto meet = [&] {
    if (store.getTransposed())
      thread.sync(warpgroupBarrier, kWarpgroupSize);
    else
      NVVM::SyncWarpOp::create(builder, thread.i32(-1));
  };

  int64_t turn = 0;
  // Columns go outermost, so that what the rows share, such as a bias, dies
  // early.
  for (int64_t next = 0; next < eights; next += eightsPerLine) {
    // A last line that would be short repeats some of the one before.
    int64_t eight = std::min(next, eights - eightsPerLine);
    for (int64_t slab = 0; slab < countRegisters(rowDigits) / 2;
         ++slab, ++turn) {
      Integer buffer = buffers + turn % 2 * kWarpRows * kLineBytes;
      // TMA must have read what was last staged in this buffer.
      if (turn == 0 || !store.getRagged())
        thread.when(isLeader, [&] {
          NVVM::CpAsyncBulkWaitGroupOp::create(builder, turn == 0 ? 0 : 1,
                                               builder.getUnitAttr());
        });
      meet();
      stage(buffer, slab, eight);
      meet();
      Integer row = firstRow + getPosition(rowDigits, 0, 2 * slab);
      Integer column = thread.i32(8 * eight);
      if (store.getTransposed()) {
        Integer share = getWarpInGroup() * kWarpRows;
        std::tie(row, column) = std::pair(column + share, row - share);
      }
      if (store.getRagged())
        sendByLanes(buffer, row, column);
      else
        sendByTma(buffer, row, column);
    }
  }
}

void tile::lower(StoreAsyncOp store, int64_t staging, Value warpgroupBarrier,
                 Thread &thread) {
  WarpStore(store, thread).emit(staging, warpgroupBarrier);
}
