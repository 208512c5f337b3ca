#include "Roles.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Widths.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

constexpr int64_t kSwizzleBytes =
    SharedType::kSwizzleLines * SharedType::kLineBytes;

/// Named barriers: 0 is the block's, and these start one for each consumer.
constexpr int64_t kTeamBarriers = 1;
constexpr int64_t kTurnBarriers = 4;
constexpr int64_t kStoreBarriers = 8;

Roles::Roles(RolesOp op, Thread &thread)
    : op(op), thread(thread), builder(thread.builder),
      cluster(op->getParentOfType<KernelOp>().getGrid()->getCluster()),
      consumers(op.getConsumersAttr().getInt()),
      producerThreads(op.getProducerThreadsAttr().getInt()),
      reusesRings(storesAfterProducts(op)) {
  int64_t stagingBytes = 0;
  op.walk([&](Operation *each) {
    if (isStaged(each))
      stagingBytes = consumers * kStagingBytesPerWarpgroup;
  });
  if (stagingBytes > 0)
    staging =
        thread.allocateShared(reusesRings ? 0 : stagingBytes, kSwizzleBytes);
  for (RingOp ring : op->getBlock()->getOps<RingOp>())
    addRing(ring);
  if (int64_t lack = staging + stagingBytes - thread.getSharedBytes(); lack > 0)
    thread.allocateShared(lack, 1);
  // The barriers come last, so that they cost no padding.
  for (Ring &ring : llvm::make_second_range(rings)) {
    int64_t bytes = ring.op.getType().getStages() * kBarrierBytes;
    ring.filled = thread.allocateShared(bytes, kBarrierBytes);
    ring.free = thread.allocateShared(bytes, kBarrierBytes);
  }
}

/// Whether some slots go without the copy.
static bool isConditional(CopyAsyncOp copy) {
  return copy->getBlock() != copy.getMatrix().getParentBlock();
}

void Roles::addRing(RingOp ringOp) {
  RingType type = ringOp.getType();
  Ring &ring = rings[ringOp];
  ring.op = ringOp;
  ring.slots = thread.allocateShared(type.getStages() * type.getSlotBytes(),
                                     kSwizzleBytes);
  ring.taken = thread.createCounter();
  ring.held = thread.createCounter();
  op.getProducer().walk([&](AcquireOp acquire) {
    if (acquire.getRing() != ringOp)
      return;
    for (Operation *user : acquire->getUsers()) {
      ring.isStashed |= isa<StashOp>(user);
      ring.isGathered |= isa<GatherAsyncOp>(user);
      if (auto copy = dyn_cast<CopyAsyncOp>(user); copy && !isConditional(copy))
        ring.copiedBytes += copy.getMatrix().getType().getBytes();
    }
  });
}

Integer Roles::read(Value counter) {
  return thread.wrap(
      LLVM::LoadOp::create(builder, builder.getI32Type(), counter));
}

void Roles::add(Value counter, int64_t amount) {
  LLVM::StoreOp::create(builder, read(counter) + amount, counter);
}

Value Roles::getBarrier(const Ring &ring, int64_t barriers, Integer count) {
  int64_t stages = RingOp(ring.op).getType().getStages();
  return thread.getSharedPointer(count % stages * kBarrierBytes + barriers);
}

Value Roles::isIssuer() {
  if (producerThreads == 1)
    return {};
  return thread.getId().equals(consumers * kWarpgroupSize);
}

void Roles::initBarriers() {
  for (Ring &ring : llvm::make_second_range(rings)) {
    // A producer's threads all arrive, even on a ring that only TMA fills, so
    // that none of them can fall a phase behind.
    int64_t fillers =
        (ring.copiedBytes > 0) + (producerThreads > 1 ? producerThreads : 0);
    int64_t readers = (op.getPingPong() ? 1 : consumers) *
                      (ring.op.getMulticast() ? cluster : 1) *
                      (kWarpgroupSize / getReaderThreads());
    for (int64_t stage : llvm::seq(ring.op.getType().getStages()))
      for (auto [barriers, count] :
           {std::pair(ring.filled, fillers), std::pair(ring.free, readers)})
        NVVM::MBarrierInitOp::create(
            builder, getBarrier(ring, barriers, thread.i32(stage)),
            thread.i32(count), /*predicate=*/Value());
  }
  if (!op.getSynchronous())
    NVVM::FenceMbarrierInitOp::create(builder);
}

void Roles::syncGroup() {
  if (cluster == 1) {
    NVVM::Barrier0Op::create(builder);
    return;
  }
  NVVM::ClusterArriveOp::create(builder, UnitAttr());
  NVVM::ClusterWaitOp::create(builder, UnitAttr());
}

void Roles::enterRole(int64_t registers, int64_t teamSize) {
  thread.teamSize = teamSize;
  // Two warpgroups can both have all the registers that a thread can name.
  if (consumers == 1 || op.getSynchronous())
    return;
  int64_t atLaunch = 65536 / ((consumers + 1) * kWarpgroupSize) / 8 * 8;
  NVVM::SetMaxRegisterOp::create(builder, registers,
                                 registers < atLaunch
                                     ? NVVM::SetMaxRegisterAction::decrease
                                     : NVVM::SetMaxRegisterAction::increase);
}

void Roles::emit(function_ref<void(Block &)> lowerBlock) {
  thread.when(thread.getId().equals(0), [&] { initBarriers(); });
  syncGroup();

  // The consumers come first, so that their threads count from 0.
  auto branch = scf::IfOp::create(builder, getWarpgroup().equals(consumers),
                                  /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  enterRole(op.getProducerRegistersAttr().getInt(), producerThreads);
  thread.when(thread.getId() < consumers * kWarpgroupSize + producerThreads,
              [&] { lowerBlock(op.getProducer().front()); });

  builder.setInsertionPointToStart(branch.elseBlock());
  enterRole(op.getConsumerRegistersAttr().getInt(),
            (op.getPingPong() ? 1 : consumers) * kWarpgroupSize);
  thread.teamBarrier =
      (op.getPingPong() ? getWarpgroup() : thread.i32(0)) + kTeamBarriers;
  lowerBlock(op.getConsumer().front());
  if (staging >= 0)
    NVVM::CpAsyncBulkWaitGroupOp::create(builder, 0, UnitAttr());

  // A block must outlive its partners' last arrivals on its barriers.
  builder.setInsertionPointAfter(branch);
  if (cluster > 1)
    syncGroup();
}

/// Older GPUs can only test a barrier, and NVVM has no op for a loop of that.
void Roles::awaitPhase(Value barrier, Value parity) {
  constexpr int64_t kPatienceNanoseconds = 10'000'000;
  if (!op.getSynchronous()) {
    NVVM::MBarrierTryWaitParityOp::create(builder, barrier, parity,
                                          thread.i32(kPatienceNanoseconds));
    return;
  }
  Value address =
      LLVM::PtrToIntOp::create(builder, builder.getI32Type(), barrier);
  LLVM::InlineAsmOp::create(builder, TypeRange(), ValueRange{address, parity},
                            "{ .reg .pred done; AGAIN: "
                            "mbarrier.test_wait.parity.shared.b64 done, [$0], "
                            "$1; @!done bra AGAIN; }",
                            "r,r,~{memory}", /*has_side_effects=*/true,
                            /*is_align_stack=*/false, LLVM::TailCallKind::None,
                            LLVM::AsmDialectAttr(), ArrayAttr());
}

void Roles::lower(AcquireOp acquire) {
  Ring &ring = rings[acquire.getRing()];
  RingType type = ring.op.getType();
  bool fills = isProducer(acquire);
  Integer count = read(ring.taken);
  // A new barrier counts its phase before the first as done, so every slot
  // starts free.
  Integer rounds =
      ring.op.getResident() ? thread.i32(0) : count / type.getStages();
  Integer parity = (rounds + int64_t{fills}) % 2;
  awaitPhase(getBarrier(ring, fills ? ring.free : ring.filled, count), parity);
  add(ring.taken, 1);
  add(ring.held, 1);
  // The producer does not wait for its copies, so it cannot fence them.
  if (!fills && ring.isGathered && !op.getSynchronous())
    fenceAsyncProxy(thread);

  Value landing = getBarrier(ring, ring.filled, count);
  if (fills && ring.copiedBytes > 0)
    thread.when(isIssuer(), [&] {
      NVVM::MBarrierArriveExpectTxOp::create(
          builder, TypeRange(), landing, thread.i32(ring.copiedBytes),
          NVVM::MemScopeKind::CTA, /*relaxed=*/false, /*predicate=*/Value());
    });
  Integer offset = count % type.getStages() * type.getSlotBytes() + ring.slots;
  for (Value matrix : acquire.getMatrices()) {
    thread.set(matrix, {offset});
    landings[matrix] = landing;
    offset = offset + cast<SharedType>(matrix.getType()).getFootprint();
  }
}

/// One thread of each reader tells each producer that writes to this block.
void Roles::signalFree(const Ring &ring, Value barrier) {
  bool isShared = RingOp(ring.op).getMulticast();
  if (op.getSynchronous())
    NVVM::SyncWarpOp::create(builder, thread.i32(-1));
  Integer rank = thread.getId() % getReaderThreads();
  thread.when(rank < (isShared ? cluster : 1), [&] {
    if (isShared)
      barrier = NVVM::MapaOp::create(
          builder,
          builder.getType<LLVM::LLVMPointerType>(
              static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
          barrier, rank);
    NVVM::MBarrierArriveOp::create(builder, TypeRange(), barrier, Value());
  });
}

void Roles::lower(ReleaseOp release) {
  Ring &ring = rings[release.getRing()];
  thread.when(read(ring.held) > release.getKeepAttr().getInt(), [&] {
    Integer oldest = read(ring.taken) - read(ring.held);
    add(ring.held, -1);
    if (!isProducer(release))
      return signalFree(ring, getBarrier(ring, ring.free, oldest));
    if (producerThreads == 1)
      return;
    if (ring.isStashed && !op.getSynchronous())
      fenceAsyncProxy(thread);
    NVVM::MBarrierArriveOp::create(
        builder, TypeRange(), getBarrier(ring, ring.filled, oldest), Value());
  });
}

void Roles::lower(SkipOp skip) { add(rings[skip.getRing()].taken, 1); }

void Roles::lower(CopyAsyncOp copy) {
  SharedType type = copy.getMatrix().getType();
  int64_t shares = copy.getMulticast() ? cluster : 1;
  int64_t panels = type.getInnerSize() / type.getPanelWidth();
  // Blocks share out whole panels if they can, and otherwise the lines of each.
  bool byPanels = panels % shares == 0;
  int64_t lines = type.getOuterSize() / (byPanels ? 1 : shares);
  panels /= byPanels ? shares : 1;
  auto outer = static_cast<int64_t>(copy.getOuter());
  Value map = thread.getTensorMap(copy.getMemory(), outer, lines,
                                  type.getLineBytes(), copy.getWalkAttr());

  Integer share =
      shares == 1
          ? thread.i32(0)
          : thread.wrap(NVVM::ClusterId::create(builder, builder.getI32Type()));
  Integer line = share * (byPanels ? 0 : lines);
  thread.when(isIssuer(), [&] {
    if (isConditional(copy))
      NVVM::MBarrierExpectTxOp::create(builder, landings.at(copy.getMatrix()),
                                       thread.i32(type.getBytes()));
    for (int64_t step : llvm::seq(panels)) {
      Integer panel = share * (byPanels ? panels : 0) + step;
      Value destination = LLVM::AddrSpaceCastOp::create(
          builder,
          builder.getType<LLVM::LLVMPointerType>(
              static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
          thread.getSharedPointer(thread.getScalar(copy.getMatrix()) +
                                  panel * type.getPanelBytes() +
                                  line * type.getLineBytes()));
      Value everyBlock =
          shares == 1 ? Value() : Integer(builder, (1 << shares) - 1, 16);
      auto [coordinates, taps] =
          locateCopy(copy, line, panel * type.getPanelWidth(), thread);
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          builder, destination, map, coordinates, landings.at(copy.getMatrix()),
          taps, everyBlock, /*l2CacheHint=*/Value(),
          taps.empty() ? NVVM::TMALoadMode::TILE : NVVM::TMALoadMode::IM2COL,
          /*isCTAOnly=*/false, /*group=*/nullptr, /*predicate=*/Value());
    }
  });
}

void Roles::lower(GatherAsyncOp gather) {
  tile::lower(gather, thread);
  NVVM::CpAsyncMBarrierArriveOp::create(builder,
                                        landings.at(gather.getMatrix()),
                                        /*noinc=*/false);
}

int64_t Roles::claimStaging() {
  // Other warps may still be reading their last operands.
  if (reusesRings)
    thread.syncTeam();
  return staging;
}

void Roles::lower(StoreAsyncOp store) {
  tile::lower(store, claimStaging(), getWarpgroup() + kStoreBarriers, thread);
}

void Roles::lower(ExchangeOp exchange) {
  tile::lower(exchange, claimStaging(), thread);
}

void Roles::lower(ConsumerIdOp id) { thread.set(id, {getWarpgroup().to(64)}); }

void Roles::lower(PassTurnOp) {
  NVVM::BarrierArriveOp::create(builder, getWarpgroup() + kTurnBarriers,
                                thread.i32(2 * kWarpgroupSize));
}

void Roles::lower(AwaitTurnOp) {
  thread.sync((getWarpgroup() ^ 1) + kTurnBarriers, 2 * kWarpgroupSize);
}
