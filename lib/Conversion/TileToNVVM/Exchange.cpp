// A warp's rows of an accumulator change lanes in its staging buffers, 16 rows
// by up to 64 columns at a time.

#include "Lowerings.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kElementBytes = 2;
constexpr int64_t kBufferBytes = kStagingBytesPerWarp / 2;

namespace {

class Exchange {
public:
  Exchange(ExchangeOp op, Thread &thread)
      : op(op), thread(thread), builder(thread.builder),
        layout(getLayout(op.getType())), rows(op.getRowsAttr()),
        results(layout.countRegisters()) {
    SmallVector<StringAttr> dims = getTileDims(op.getType());
    columns = dims[dims[0] == rows];
    width = std::gcd(getTileSize(op.getType(), columns),
                     SharedType::kLineBytes / kElementBytes);
  }

  void emit(int64_t staging);

private:
  Integer locate(Integer row, Integer column) {
    return op.getTransposed()
               ? swizzle(column, row * kElementBytes, kWarpRows * kElementBytes)
               : swizzle(row, column * kElementBytes);
  }
  void write(Integer buffer, int64_t slab, int64_t firstColumn);
  void read(Integer buffer, int64_t slab, int64_t firstColumn);

  ExchangeOp op;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  LayoutAttr layout;
  StringAttr rows, columns;
  int64_t width;
  Registers results;
};

} // namespace

/// stmatrix takes a square of 16 as four of 8, and from each lane the address
/// of one of their 32 lines.
void Exchange::write(Integer buffer, int64_t slab, int64_t firstColumn) {
  bool isTransposed = op.getTransposed();
  Integer lane = thread.getLane();
  Integer row = lane / 8 % 2 * 8, column = lane / 16 * 8;
  (isTransposed ? column : row) = (isTransposed ? column : row) + lane % 8;
  for (int64_t square = 0; square < width; square += kWarpRows) {
    SmallVector<Value> words;
    for (int64_t matrix : llvm::seq(4)) {
      auto get = [&](int64_t element) {
        int64_t eight = (firstColumn + square) / 8 + matrix / 2;
        return thread.get(op.getValue(), {{rows, 2 * slab + matrix % 2},
                                          {columns, 2 * eight + element}});
      };
      words.push_back(LLVM::BitcastOp::create(builder, builder.getI32Type(),
                                              thread.pack({get(0), get(1)})));
    }
    NVVM::StMatrixOp::create(
        builder, thread.getSharedPointer(buffer + locate(row, column + square)),
        words, isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
        builder.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
        NVVM::LdStMatrixEltType::B16);
  }
}

void Exchange::read(Integer buffer, int64_t slab, int64_t firstColumn) {
  ArrayRef<Digit> down = layout.lookup(rows).getDigits(),
                  across = layout.lookup(columns).getDigits();
  StringAttr along = op.getTransposed() ? rows : columns;
  int64_t run = countConsecutive(layout.lookup(along).getDigits());
  auto type = VectorType::get(run, op.getType().getElementType());
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    int64_t row = getPosition(down, 0, index[rows]) - slab * 4 * kWarpRows;
    int64_t column = getPosition(across, 0, index[columns]) - firstColumn;
    if (index[along] % run != 0 || row < 0 || row >= kWarpRows || column < 0 ||
        column >= width)
      continue;
    Integer offset = locate(thread.getPosition(down) % kWarpRows + row,
                            thread.getPosition(across) + column);
    Value vector = LLVM::LoadOp::create(
        builder, type, thread.getSharedPointer(buffer + offset),
        run * kElementBytes);
    for (int64_t element = 0; element < run; ++element, ++index[along])
      results[joinRegister(layout, index)] =
          vector::ExtractOp::create(builder, vector, element);
  }
}

void Exchange::emit(int64_t staging) {
  // TMA may still be reading another result from the buffers.
  thread.when(thread.getLane().equals(0), [&] {
    NVVM::CpAsyncBulkWaitGroupOp::create(builder, 0, builder.getUnitAttr());
  });
  NVVM::SyncWarpOp::create(builder, thread.i32(-1));
  int64_t slabs =
      countRegisters(
          getLayout(op.getValue().getType()).lookup(rows).getDigits()) /
      2;
  int64_t turn = 0;
  for (int64_t slab : llvm::seq(slabs)) {
    for (int64_t column = 0; column < getTileSize(op.getType(), columns);
         column += width, ++turn) {
      Integer buffer = thread.getWarp() * kStagingBytesPerWarp + staging +
                       turn % 2 * kBufferBytes;
      write(buffer, slab, column);
      NVVM::SyncWarpOp::create(builder, thread.i32(-1));
      read(buffer, slab, column);
    }
  }
  thread.set(op, results);
}

void tile::lower(ExchangeOp exchange, int64_t staging, Thread &thread) {
  Exchange(exchange, thread).emit(staging);
}
