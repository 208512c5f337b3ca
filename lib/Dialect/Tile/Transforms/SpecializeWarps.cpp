// The kernel as it stands becomes the consumer, taking its operands from rings.
// The producer is a copy of the loops around those acquisitions.

#include "Coalescing.h"
#include "Halos.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "LineMasks.h"
#include "Lookahead.h"
#include "LoopCarried.h"
#include "RawOperands.h"
#include "Recompute.h"
#include "Rings.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class WarpSpecializer {
public:
  WarpSpecializer(KernelOp kernel, TensorCoresAttr choice,
                  const SpecializeWarpsPassOptions &target);

  LogicalResult run();

private:
  using SlotFn = function_ref<void(Ring &, const IRMapping &)>;

  LogicalResult planRings();
  RolesOp createRoles();
  void acquireSlots(Ring &ring);
  void waitForProducts(Block *block);
  bool tryLagWaits(Block *block, ArrayRef<MmaOp> local);
  void releaseSlots(Ring &ring);
  void copyLoops(Block &source, IRMapping indices, SlotFn onSlot);
  void fillSlot(Ring &ring, const IRMapping &indices);
  void takeTurns();

  KernelOp kernel;
  TensorCoresAttr choice;
  int64_t sharedBytes;
  bool isSynchronous;
  ImplicitLocOpBuilder builder;
  ProgressionAnalysis analysis;
  scf::ForOp items;
  SmallVector<MmaOp> products;
  std::vector<Ring> rings;
  /// The blocks whose slots are released one iteration late.
  DenseSet<Block *> lagging;
};

} // namespace

WarpSpecializer::WarpSpecializer(KernelOp kernel, TensorCoresAttr choice,
                                 const SpecializeWarpsPassOptions &target)
    : kernel(kernel), choice(choice), sharedBytes(target.sharedBytes),
      isSynchronous(target.synchronous),
      builder(kernel.getLoc(), kernel.getContext()) {
  for (scf::ForOp loop : kernel.getOps<scf::ForOp>())
    if (loop->hasAttr(kItemsAttrName))
      items = loop;
  kernel.walk([&](MmaOp mma) { products.push_back(mma); });
}

LogicalResult WarpSpecializer::planRings() {
  int64_t cluster = kernel.getGrid() ? kernel.getGrid()->getCluster() : 1;
  DenseSet<Value> staged;
  int phase = 0;
  // A chain of products has no registers to spare.
  bool mayComputeOperands = llvm::all_of(products, [](MmaOp mma) {
    return getCheapSlice(mma.getLhs()).has_value();
  });
  for (MmaOp mma : products) {
    if (isSynchronous &&
        getElementTypeOrSelf(mma.getRhs()).getIntOrFloatBitWidth() != 16)
      return mma.emitError(
          "this target's tensor cores take only 16-bit floats");
    if (!getCheapSlice(mma.getRhs()))
      return mma.emitError()
             << "the operand with the columns depends on a reduction; make "
             << mma.getColumnDim() << " the rows, or do without tensor cores";
    bool isChained = !getCheapSlice(mma.getLhs());
    bool isHeld = isChained || choice.getDirect();
    if (isHeld &&
        getElementTypeOrSelf(mma.getLhs()).getIntOrFloatBitWidth() != 16)
      return mma.emitError("only a 16-bit operand may depend on a reduction or "
                           "be `direct`; do without tensor cores");
    phase += isChained;
    SmallVector<Value> operands;
    if (!isHeld && mayComputeOperands)
      operands = exposeRawOperands(mma, analysis);
    if (!isHeld && operands.empty())
      operands.push_back(mma.getLhs());
    operands.push_back(mma.getRhs());
    for (Value operand : operands) {
      if (!staged.insert(operand).second)
        continue;
      FailureOr<StagedOperand> plan =
          planStaging(operand, mma, cluster, !isSynchronous, analysis);
      if (failed(plan))
        return failure();
      if (products.size() == 1)
        tryAddHalo(*plan, mma);
      Block *block = operand.getParentBlock();
      if (plan->halo)
        block = block->getParentOp()->getBlock();
      if (items && block == kernel.getBody())
        block = items.getBody();
      auto ring = llvm::find_if(rings, [&](const Ring &other) {
        return other.block == block && other.phase == phase;
      });
      if (ring == rings.end())
        ring = rings.insert(ring, {block, phase});
      ring->operands.push_back(*plan);
    }
  }
  return success();
}

/// Allocates the rings, and moves the kernel's code to the consumer.
RolesOp WarpSpecializer::createRoles() {
  // The threads of a multiprocessor share 64K registers.
  constexpr int64_t kRegistersPerLane = 65536 / kWarpgroupSize;
  constexpr int64_t kMostRegisters = 240, kSpareRegisters = 32;
  bool computes = false, computesOften = false;
  Operation *code = &kernel.getBody()->front();
  builder.setInsertionPoint(code);
  for (Ring &ring : rings) {
    SmallVector<Type> matrices;
    bool isMulticast = false;
    for (const StagedOperand &operand : ring.operands) {
      matrices.push_back(operand.type);
      isMulticast |= operand.isMulticast;
      computes |= operand.needsThreads();
      computesOften |= operand.needsThreads() && !ring.isResident;
    }
    ring.op = RingOp::create(
        builder, RingType::get(kernel.getContext(), ring.stages, matrices),
        isMulticast, ring.isResident);
  }

  // Without a second item there is no turn to take.
  bool pingPong = choice.getPingPong() && items;
  int64_t consumers =
      choice.getPingPong() && !items ? 1 : choice.getWarpgroups();
  // setmaxnreg can only move what the launch gave, a multiple of 8 to each.
  int64_t pool = kRegistersPerLane / (consumers + 1) / 8 * 8 * (consumers + 1);
  auto share = [&](int64_t producer) {
    return std::min((pool - producer) / consumers / 8 * 8, kMostRegisters);
  };
  // A producer that computes makes do with less if the sums need the room.
  bool isCrowded = llvm::any_of(products, [&](MmaOp mma) {
    return getLayout(mma.getType()).countRegisters() + kSpareRegisters >
           share(104);
  });
  int64_t forProducer = computesOften && !isCrowded ? 104 : computes ? 56 : 24;
  int64_t consumerRegisters =
      share(isSynchronous ? pool / (consumers + 1) : forProducer);
  int64_t producerRegisters =
      std::min(pool - consumers * consumerRegisters, kMostRegisters);
  auto roles =
      RolesOp::create(builder, computes ? kWarpgroupSize : 1, producerRegisters,
                      consumers, consumerRegisters, pingPong, isSynchronous);
  roles.getProducer().emplaceBlock();
  Block &consumer = roles.getConsumer().emplaceBlock();
  consumer.getOperations().splice(consumer.end(),
                                  kernel.getBody()->getOperations(),
                                  code->getIterator(), kernel.getBody()->end());
  for (Ring &ring : rings)
    if (ring.block == kernel.getBody())
      ring.block = &consumer;
  if (GridAttr grid = kernel.getGridAttr())
    kernel.setGridAttr(GridAttr::get(kernel.getContext(), grid.getBlocks(),
                                     (consumers + 1) * kWarpgroupSize,
                                     grid.getCluster(), 0));
  return roles;
}

void WarpSpecializer::acquireSlots(Ring &ring) {
  for (MmaOp mma : products) {
    for (const StagedOperand &operand : ring.operands) {
      if (operand.rawFor == mma)
        ring.users.insert(operand.value.getDefiningOp());
      if (operand.rawFor == mma || operand.value == mma.getLhs() ||
          operand.value == mma.getRhs())
        ring.users.insert(mma);
    }
  }
  builder.setInsertionPoint(ring.block->findAncestorOpInBlock(*ring.users[0]));
  auto acquire =
      AcquireOp::create(builder, ring.op.getType().getMatrices(), ring.op);
  for (auto [operand, matrix] :
       llvm::zip(ring.operands, acquire.getMatrices())) {
    if (operand.rawFor)
      operand.value.replaceAllUsesWith(
          FetchOp::create(builder, operand.value.getType(), matrix));
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(ring.users[0]);
    operand.value.replaceUsesWithIf(
        operand.halo ? buildTap(builder, operand, matrix) : matrix,
        [&](OpOperand &use) {
          return ring.users.contains(use.getOwner()) &&
                 use.getOperandNumber() < 2;
        });
  }
}

/// Makes every later use of some products go through a wait.
static void waitFor(ImplicitLocOpBuilder &builder, ValueRange products) {
  auto wait =
      MmaWaitOp::create(builder, products.getTypes(), /*pending=*/0, products);
  for (auto [product, finished] : llvm::zip(products, wait.getResults()))
    Value(product).replaceAllUsesExcept(finished, wait);
}

/// In a loop that only accumulates, one iteration's products stay in flight
/// while the next are issued, so that the tensor cores never drain.
bool WarpSpecializer::tryLagWaits(Block *block, ArrayRef<MmaOp> local) {
  SmallVector<Value> results;
  for (MmaOp mma : local) {
    SmallVector<OpResult> nest =
        getAccumulatingNest(mma.getAccumulator(), mma.getResult());
    if (nest.empty() || !isa<SharedType>(mma.getLhs().getType()) ||
        (!results.empty() &&
         nest.back().getOwner() != results.front().getDefiningOp()))
      return false;
    results.push_back(nest.back());
  }
  Operation *outermost = results.front().getDefiningOp();
  bool isAlone = llvm::none_of(products, [&](MmaOp other) {
    return other->getBlock() != block && outermost->isAncestor(other);
  });
  // A halo's slot is free after the first tap of the next.
  auto lags = [&](Ring &ring) {
    return ring.block == block ||
           (ring.hasHalo() && outermost->isAncestor(ring.block->getParentOp()));
  };
  bool hasOwnSlots = llvm::all_of(rings, [&](Ring &ring) {
    return lags(ring) ? ring.stages > 1 || ring.isResident
                      : !outermost->isAncestor(ring.block->getParentOp());
  });
  if (!isAlone || !hasOwnSlots)
    return false;

  auto releaseAllBut = [&](int64_t keep) {
    for (Ring &ring : rings)
      if (lags(ring) && !ring.isResident)
        ReleaseOp::create(builder, ring.op, keep);
  };
  builder.setInsertionPointAfter(local.back());
  MmaWaitOp::create(builder, TypeRange(), local.size(), ValueRange());
  releaseAllBut(1);
  builder.setInsertionPointAfter(outermost);
  waitFor(builder, results);
  releaseAllBut(0);
  for (Ring &ring : llvm::make_filter_range(rings, lags))
    lagging.insert(ring.block);
  return true;
}

void WarpSpecializer::waitForProducts(Block *block) {
  auto local = llvm::to_vector(block->getOps<MmaOp>());
  if (tryLagWaits(block, local))
    return;
  for (MmaOp mma : local) {
    builder.setInsertionPointAfter(mma);
    waitFor(builder, mma.getResult());
  }
}

void WarpSpecializer::releaseSlots(Ring &ring) {
  if (lagging.contains(ring.block) || ring.isResident)
    return;
  Operation *last = ring.block->findAncestorOpInBlock(*ring.users.back());
  if (isa_and_nonnull<MmaWaitOp>(last->getNextNode()))
    last = last->getNextNode();
  builder.setInsertionPointAfter(last);
  ReleaseOp::create(builder, ring.op, /*keep=*/0);
}

static bool acquiresSlots(Operation *op) {
  return op->walk([](AcquireOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Emits the loops of `source` that take slots, with `onSlot` in place of each
/// acquisition.
void WarpSpecializer::copyLoops(Block &source, IRMapping indices,
                                SlotFn onSlot) {
  for (Operation &op : source) {
    if (auto acquire = dyn_cast<AcquireOp>(op))
      onSlot(*llvm::find_if(rings,
                            [&](Ring &ring) {
                              return ring.op ==
                                     acquire.getRing().getDefiningOp();
                            }),
             indices);
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || !acquiresSlots(loop))
      continue;
    Recomputer scalars(builder, LayoutAttr::get(kernel.getContext(), {}),
                       indices);
    Value begin = scalars.get(loop.getLowerBound());
    Value end = scalars.get(loop.getUpperBound());
    auto copy =
        scf::ForOp::create(builder, begin, end, scalars.get(loop.getStep()));
    indices.map(loop.getInductionVar(), copy.getInductionVar());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(copy.getBody());
    copyLoops(*loop.getBody(), indices, onSlot);
  }
}

void WarpSpecializer::fillSlot(Ring &ring, const IRMapping &indices) {
  OpBuilder::InsertionGuard guard(builder);
  if (ring.isResident) {
    Integer item(builder, indices.lookup(items.getInductionVar()));
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, item.equals(0), /*withElseRegion=*/false)
            .thenBlock());
  }
  auto acquire =
      AcquireOp::create(builder, ring.op.getType().getMatrices(), ring.op);
  for (auto [operand, matrix] : llvm::zip(ring.operands, acquire.getMatrices()))
    buildFill(builder, operand, matrix, indices);
  ReleaseOp::create(builder, ring.op, /*keep=*/0);
}

/// Each consumer does every other item. It passes the turn once it has taken
/// its last slot, so its epilogue runs under the other's products. Without
/// turns, it could also mistake an earlier phase of a slot's barrier for its
/// own.
void WarpSpecializer::takeTurns() {
  Block *body = items.getBody();
  builder.setInsertionPointAfter(&*llvm::find_if(
      llvm::reverse(*body), [](Operation &op) { return acquiresSlots(&op); }));
  PassTurnOp::create(builder);

  Operation *first = &body->front();
  builder.setInsertionPoint(first);
  Integer turn = Integer(builder, items.getInductionVar()) % 2;
  auto branch = scf::IfOp::create(
      builder, turn.equals(ConsumerIdOp::create(builder).getResult()),
      /*withElseRegion=*/true);
  Block *own = branch.thenBlock();
  own->getOperations().splice(own->begin(), body->getOperations(),
                              first->getIterator(), std::prev(body->end()));
  builder.setInsertionPointToStart(branch.elseBlock());
  copyLoops(*own, {}, [&](Ring &ring, const IRMapping &) {
    SkipOp::create(builder, ring.op);
  });
  AwaitTurnOp::create(builder);
}

LogicalResult WarpSpecializer::run() {

  SmallVector<LineMask> lineMasks;
  if (!isSynchronous)
    lineMasks = stripLineMasks(products, analysis);
  if (failed(planRings()))
    return failure();
  WalkResult loops = kernel.walk([](scf::ForOp loop) {
    return WalkResult(success(getCheapSlice(loop.getLowerBound()) &&
                              getCheapSlice(loop.getUpperBound())));
  });
  if (loops.wasInterrupted())
    return kernel.emitError("a loop's length depends on a reduction, which the "
                            "producer of tensor-core operands cannot know");
  // Every product may have been skipped.
  if (products.empty())
    return success();
  if (!isSynchronous)
    for (auto stage : {tryStoreAsync, tryCoalesce})
      kernel.walk(
          [&](StoreOp store) { stage(store, choice.getRows(), analysis); });

  chooseStages(rings, kernel, choice, sharedBytes, items, products.size() == 1);
  RolesOp roles = createRoles();
  for (Ring &ring : rings)
    acquireSlots(ring);
  llvm::for_each(lineMasks, clearLines);
  SetVector<Block *> blocks;
  for (MmaOp mma : products)
    blocks.insert(mma->getBlock());
  if (!isSynchronous)
    for (Block *block : blocks)
      waitForProducts(block);
  for (Ring &ring : rings)
    releaseSlots(ring);

  builder.setInsertionPointToEnd(&roles.getProducer().front());
  copyLoops(
      roles.getConsumer().front(), {},
      [&](Ring &ring, const IRMapping &indices) { fillSlot(ring, indices); });
  if (roles.getPingPong())
    takeTurns();
  else if (items && choice.getDirect() && products.size() == 1)
    loadAhead(items, products.front(),
              roles.getConsumerRegistersAttr().getInt());
  return success();
}

namespace {
struct SpecializeWarps : tile::impl::SpecializeWarpsPassBase<SpecializeWarps> {
  using Base::Base;

  void runOnOperation() override {
    auto choice = dyn_cast_or_null<TensorCoresAttr>(
        getOperation()->removeAttr(kTensorCoresAttrName));
    if (choice && failed(WarpSpecializer(getOperation(), choice,
                                         {sharedBytes, synchronous})
                             .run()))
      signalPassFailure();
  }
};
} // namespace
