// Warps of a cluster hand each other values through distributed shared memory.
//
// `st.async` writes to another block and counts the bytes on an mbarrier there,
// so nobody pays for the fences of a cluster-wide barrier. A block goes on only
// when all its bytes have come, so it never exits while it is a target.
//
// In a loop, rounds use two buffers and two mbarriers in turn. A warp sends for
// round r + 2 only after every warp has sent for r + 1, and so has read r.

#include "KGen/Conversion/Bits.h"
#include "Lowerings.h"
#include "Operands.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kBuffers = 2;

/// No block may be sent to before it has started and set its mbarriers up. The
/// wait for that comes as late as it can, by when the loads have hidden it.
static void meetOnce(Thread &thread) {
  if (std::exchange(thread.hasMetCluster, true))
    return;
  ImplicitLocOpBuilder &builder = thread.builder;
  OpBuilder::InsertionGuard guard(builder);
  while (!isa<LLVM::LLVMFuncOp>(builder.getBlock()->getParentOp()))
    builder.setInsertionPoint(builder.getBlock()->getParentOp());
  NVVM::ClusterWaitOp::create(builder, UnitAttr());
  thread.moveToEntry();
  NVVM::FenceMbarrierInitOp::create(builder);
  NVVM::ClusterArriveRelaxedOp::create(builder, UnitAttr());
}

void tile::syncCluster(Thread &thread) {
  meetOnce(thread);
  NVVM::ClusterArriveOp::create(thread.builder, UnitAttr());
  NVVM::ClusterWaitOp::create(thread.builder, UnitAttr());
}

static int64_t createBarriers(Thread &thread) {
  int64_t first =
      thread.allocateShared(kBuffers * kBarrierBytes, kBarrierBytes);
  meetOnce(thread);
  OpBuilder::InsertionGuard guard(thread.builder);
  thread.moveToEntry();
  thread.when(thread.getId().equals(0), [&] {
    for (int64_t buffer : llvm::seq(kBuffers))
      NVVM::MBarrierInitOp::create(
          thread.builder,
          thread.getSharedPointer(first + buffer * kBarrierBytes),
          thread.i32(1), /*predicate=*/Value());
  });
  return first;
}

static void send(Value word, Integer slot, Integer barrier, Value rank,
                 Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  auto getRemote = [&](Value offset) -> Value {
    Value pointer = NVVM::MapaOp::create(
        builder,
        builder.getType<LLVM::LLVMPointerType>(
            static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
        thread.getSharedPointer(offset), rank);
    return LLVM::PtrToIntOp::create(builder, builder.getI32Type(), pointer);
  };
  bool isWide = word.getType().isInteger(64);
  std::string text =
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b" +
      std::to_string(isWide ? 64 : 32) + " [$0], $1, [$2];";
  LLVM::InlineAsmOp::create(
      builder, TypeRange(),
      ValueRange{getRemote(slot), word, getRemote(barrier)}, text,
      isWide ? "r,l,r,~{memory}" : "r,r,r,~{memory}",
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
}

namespace {

/// One round of sending and waiting.
class Round {
public:
  explicit Round(Thread &thread)
      : thread(thread), number(count(thread)),
        barrier(number % kBuffers * kBarrierBytes + createBarriers(thread)) {}

  /// The offset of this round's buffer of so many bytes.
  Integer allocate(int64_t bytes) {
    return number % kBuffers * bytes +
           thread.allocateShared(kBuffers * bytes, kExchangeSlotBytes);
  }

  void expect(int64_t bytes) {
    thread.when(thread.getId().equals(0), [&] {
      NVVM::MBarrierArriveExpectTxOp::create(
          thread.builder, TypeRange(), thread.getSharedPointer(barrier),
          thread.i32(bytes), NVVM::MemScopeKind::CTA, /*relaxed=*/false,
          /*predicate=*/Value());
    });
  }

  void send(Value word, Integer slot, Value rank) {
    ::send(word, slot, barrier, rank, thread);
  }

  void wait() {
    constexpr int64_t kPatienceNanoseconds = 10'000'000;
    NVVM::MBarrierTryWaitParityOp::create(
        thread.builder, thread.getSharedPointer(barrier), number / kBuffers % 2,
        thread.i32(kPatienceNanoseconds));
  }

private:
  static Integer count(Thread &thread) {
    Value counter = thread.createCounter();
    Integer earlier = thread.wrap(LLVM::LoadOp::create(
        thread.builder, thread.builder.getI32Type(), counter));
    LLVM::StoreOp::create(thread.builder, earlier + 1, counter);
    return earlier;
  }

  Thread &thread;
  Integer number, barrier;
};

} // namespace

SmallVector<Integer> tile::exchangeInCluster(ArrayRef<Value> values,
                                             Thread &thread) {
  int64_t warps = thread.teamSize / kWarpSize;
  Round round(thread);
  SmallVector<Integer> arrays;
  SmallVector<Value> words;
  int64_t bytes = 0;
  for (Value value : values) {
    unsigned width = std::max(value.getType().getIntOrFloatBitWidth(), 32U);
    words.push_back(thread.wrap(value).to(width));
    bytes += warps * width / 8;
    arrays.push_back(round.allocate(warps * kExchangeSlotBytes));
  }

  round.expect(bytes);
  // Each of the first lanes serves one block.
  thread.when(thread.getLane() < thread.teamBlocks, [&] {
    Integer slot = thread.getTeamId() / kWarpSize * kExchangeSlotBytes;
    for (auto [word, array] : llvm::zip(words, arrays))
      round.send(word, array + slot, thread.getLane());
  });
  round.wait();
  return arrays;
}

SmallVector<Registers> tile::scatterInCluster(ArrayRef<Registers> words,
                                              Thread &thread) {
  constexpr int64_t kWordBytes = 4;
  ImplicitLocOpBuilder &builder = thread.builder;
  int64_t count = std::ssize(words.front());
  int64_t arrayBytes = thread.teamSize * kWordBytes;
  Round round(thread);
  Integer arrays = round.allocate(count * arrayBytes);
  auto getSlot = [&](int64_t number, Integer sender) {
    return arrays + sender * kWordBytes + number * arrayBytes;
  };

  round.expect(count * arrayBytes);
  for (int64_t rank : llvm::seq(thread.teamBlocks))
    for (int64_t number : llvm::seq(count))
      round.send(toBits(builder, words[rank][number]),
                 getSlot(number, thread.getTeamId()), thread.i32(rank));
  round.wait();

  SmallVector<Registers> received(thread.teamBlocks);
  int64_t threads = thread.teamSize / thread.teamBlocks;
  for (int64_t rank : llvm::seq(thread.teamBlocks))
    for (int64_t number : llvm::seq(count))
      received[rank].push_back(
          LLVM::LoadOp::create(builder, words[rank][number].getType(),
                               thread.getSharedPointer(getSlot(
                                   number, thread.getId() + rank * threads))));
  return received;
}
