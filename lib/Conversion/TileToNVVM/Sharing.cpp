// Tiles that pass through shared memory. Each `tile.share` has two buffers and
// takes them in turn, so one barrier is enough: whoever passes it knows that
// all the others have finished with the buffer of the time before last.

#include "Lowerings.h"
#include "Widths.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// A thread's elements of a tile, in a buffer.
class Buffer {
public:
  Buffer(Type tile, StringAttr dim);

  /// The bytes from one element to the next along the first dimension.
  int64_t getPitch() const { return strides.back().second; }

  /// Calls `visit` with the registers and the address of each vector.
  void forEachVector(Integer start, Thread &thread,
                     function_ref<void(ArrayRef<int64_t>, Value)> visit) const;

  int64_t elementBytes;

private:
  LayoutAttr layout;
  /// The fastest dimension first.
  SmallVector<std::pair<StringAttr, int64_t>> strides;
};

} // namespace

Buffer::Buffer(Type tile, StringAttr dim)
    : elementBytes(getElementTypeOrSelf(tile).getIntOrFloatBitWidth() / 8),
      layout(getLayout(tile)) {
  int64_t stride = elementBytes;
  for (StringAttr each : llvm::reverse(getTileDims(tile))) {
    if (each == dim)
      continue;
    strides.emplace_back(each, stride);
    stride = static_cast<int64_t>(
        llvm::alignTo(stride * getTileSize(tile, each), kVectorBytes));
  }
  // The padding spreads a column over the banks.
  strides.emplace_back(dim, stride + kVectorBytes);
}

void Buffer::forEachVector(
    Integer start, Thread &thread,
    function_ref<void(ArrayRef<int64_t>, Value)> visit) const {
  auto getDigits = [&](StringAttr dim) {
    return layout.lookup(dim).getDigits();
  };
  StringAttr fastest = strides.front().first;
  int64_t width = std::gcd(countConsecutive(getDigits(fastest)),
                           kVectorBytes / elementBytes);
  for (auto [dim, stride] : strides)
    start = start + thread.getPosition(getDigits(dim)) * stride;

  SmallVector<std::pair<int64_t, SmallVector<int64_t>>> vectors;
  for (int64_t number : llvm::seq(layout.countRegisters())) {
    RegisterIndex index = splitRegister(layout, number);
    if (index[fastest] % width != 0)
      continue;
    auto &[offset, registers] = vectors.emplace_back();
    for (auto [dim, stride] : strides)
      offset += getPosition(getDigits(dim), 0, index[dim]) * stride;
    for (; std::ssize(registers) < width; ++index[fastest])
      registers.push_back(joinRegister(layout, index));
  }
  // In the order in which a sum along the first dimension needs them.
  llvm::sort(vectors, llvm::less_first());
  for (auto &[offset, registers] : vectors)
    visit(registers, thread.getSharedPointer(start + offset));
}

void tile::lower(ShareOp share, Thread &thread) {
  Value counter = thread.createCounter();
  Integer turn = thread.wrap(LLVM::LoadOp::create(
      thread.builder, thread.builder.getI32Type(), counter));
  LLVM::StoreOp::create(thread.builder, turn ^ 1, counter);

  for (auto [tile, shared] : llvm::zip(share.getTiles(), share.getResults())) {
    Buffer buffer(tile.getType(), share.getDimAttr());
    int64_t bytes =
        buffer.getPitch() * getTileSize(tile.getType(), share.getDimAttr());
    Integer start =
        turn * bytes + thread.allocateShared(2 * bytes, kVectorBytes);
    thread.set(shared, {start});
    auto write = [&](ArrayRef<int64_t> registers, Value address) {
      Value vector = thread.pack(llvm::map_to_vector(
          registers, [&](int64_t number) { return thread.get(tile)[number]; }));
      LLVM::StoreOp::create(thread.builder, vector, address,
                            registers.size() * buffer.elementBytes);
    };
    thread.when(isFirstCopy(getLayout(tile.getType()), thread),
                [&] { buffer.forEachVector(start, thread, write); });
  }
  thread.syncTeam();
}

void tile::lower(TakeOp take, Thread &thread) {
  Buffer buffer(take.getType(), take.getDimAttr());
  Registers elements(getLayout(take.getType()).countRegisters());
  auto read = [&](ArrayRef<int64_t> registers, Value address) {
    Value vector = LLVM::LoadOp::create(
        thread.builder,
        VectorType::get(std::ssize(registers), take.getType().getElementType()),
        address, registers.size() * buffer.elementBytes);
    for (auto [lane, number] : llvm::enumerate(registers))
      elements[number] = vector::ExtractOp::create(thread.builder, vector,
                                                   static_cast<int64_t>(lane));
  };
  buffer.forEachVector(thread.getScalar(take.getShared()) +
                           thread.getScalar(take.getFirst()).to(32) *
                               buffer.getPitch(),
                       thread, read);
  thread.set(take, std::move(elements));
}
