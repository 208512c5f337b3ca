// Warps of a cluster hand each other values through distributed shared memory.
//
// `st.async` writes to another block and counts the bytes on an mbarrier there,
// so nobody pays for the fences of a cluster-wide barrier. A block goes on only
// when all its bytes have come, so it never exits while it is a target.
//
// In a loop, rounds use two buffers and two mbarriers in turn. A warp sends for
// round r + 2 only after every warp has sent for r + 1, and so has read r.

#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kBuffers = 2;
constexpr int64_t kBarrierBytes = 8;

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

SmallVector<Integer> tile::exchangeInCluster(ArrayRef<Value> values,
                                             Thread &thread) {
  constexpr int64_t kPatienceNanoseconds = 10'000'000;
  ImplicitLocOpBuilder &builder = thread.builder;
  int64_t warps = thread.teamSize / kWarpSize;
  int64_t barriers = createBarriers(thread);
  Value counter = thread.createCounter();
  Integer round =
      thread.wrap(LLVM::LoadOp::create(builder, builder.getI32Type(), counter));
  LLVM::StoreOp::create(builder, round + 1, counter);
  Integer barrier = round % kBuffers * kBarrierBytes + barriers;

  SmallVector<Integer> arrays;
  SmallVector<Value> words;
  int64_t bytes = 0;
  for (Value value : values) {
    unsigned width = std::max(value.getType().getIntOrFloatBitWidth(), 32U);
    words.push_back(thread.wrap(value).to(width));
    bytes += warps * width / 8;
    int64_t arrayBytes = warps * kExchangeSlotBytes;
    arrays.push_back(
        round % kBuffers * arrayBytes +
        thread.allocateShared(kBuffers * arrayBytes, kExchangeSlotBytes));
  }

  thread.when(thread.getId().equals(0), [&] {
    NVVM::MBarrierArriveExpectTxOp::create(
        builder, TypeRange(), thread.getSharedPointer(barrier),
        thread.i32(bytes), NVVM::MemScopeKind::CTA, /*relaxed=*/false,
        /*predicate=*/Value());
  });
  // Each of the first lanes serves one block.
  thread.when(thread.getLane() < thread.teamBlocks, [&] {
    Integer slot = thread.getTeamId() / kWarpSize * kExchangeSlotBytes;
    for (auto [word, array] : llvm::zip(words, arrays))
      send(word, array + slot, barrier, thread.getLane(), thread);
  });
  NVVM::MBarrierTryWaitParityOp::create(
      builder, thread.getSharedPointer(barrier), round / kBuffers % 2,
      thread.i32(kPatienceNanoseconds));
  return arrays;
}
