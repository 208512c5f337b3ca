// The device's end of the queue. Every look at the host is a round trip of over
// a microsecond, so the first block issues all the loads of one look together:
// those of the next requests, and that of the word which asks it to leave.

#include "Crew.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Runtime/RingLayout.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::ring {
#define GEN_PASS_DEF_EXPANDRINGPASS
#include "KGen/Dialect/Ring/Transforms/Passes.h.inc"
} // namespace mlir::kgen::ring

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;
using ::kgen::RingBoard;
using ::kgen::RingControl;
using ::kgen::SlotFormat;
using LLVM::AtomicOrdering;

/// Like the stages' own array, it names the start of dynamic shared memory.
constexpr StringLiteral kSharedMemoryName = "ring_memory";
constexpr int64_t kSharedAlignment = 1024;

namespace {
class Server {
public:
  explicit Server(ServeOp serve);

  /// Gives the bytes of shared memory that the ring needs.
  int64_t expand();

private:
  Integer readClock() {
    return crew.wrap(
        NVVM::GlobalTimerOp::create(builder, builder.getI64Type()));
  }
  /// These two concern the message that comes `ahead` after the current one.
  Integer getTag(Integer ahead) { return served.get().to(32) + ahead + 1; }
  Value getSlot(Value slots, const SlotFormat &format, Integer ahead);
  Value getMissingFlag(Integer position) {
    return crew.advance(flags, (position + 1) * 4);
  }

  int64_t placeSharedMemory();
  void copyLarge(Value to, Value from, int64_t bytes);
  Integer isFetched();
  void deliver(Integer index, Integer word);
  void fetch();
  Integer receive();
  void expand(StageOp stage);
  void expand(ReplyOp reply);
  void serveOne();

  ServeOp serve;
  Crew crew;
  ImplicitLocOpBuilder &builder;
  const SlotFormat request;
  const int64_t window;
  /// Words of shared memory. The first says whether to leave. Each other holds
  /// the last look at which one request of the window had yet to arrive.
  Value flags;

  Integer capacity, start;
  /// How many messages have ever been answered, and the slot of the next.
  Variable served, slot;
  /// The count of looks at the host, how many slots the last one read, and how
  /// many of them have been answered.
  Variable looks, width, position;
  Variable lastBusy, isLastLook;
};
} // namespace

Server::Server(ServeOp serve)
    : serve(serve), crew(serve), builder(crew.builder),
      request{serve.getBytesAttr().getInt()},
      window(static_cast<int64_t>(serve.getWindow())),
      capacity(crew.wrap(serve.getCapacity())), start(readClock()),
      served(
          builder, "served",
          crew.load(crew.advance(serve.getBoard(), offsetof(RingBoard, served)),
                    64)),
      slot(builder, "slot", (served.get() % capacity).to(32)),
      looks(builder, "looks", crew.i32(0)),
      width(builder, "width", crew.i32(0)),
      position(builder, "position", crew.i32(0)),
      lastBusy(builder, "last_busy", start),
      isLastLook(builder, "is_last_look", crew.i32(0)) {}

Value Server::getSlot(Value slots, const SlotFormat &format, Integer ahead) {
  Integer index = slot.get() + ahead, count = capacity.to(32);
  index = (index < count).select(index, index - count);
  Value place = crew.advance(slots, index.to(64) * format.getSlotBytes());
  describe(place, "place");
  return place;
}

int64_t Server::placeSharedMemory() {
  auto function = serve->getParentOfType<LLVM::LLVMFuncOp>();
  Value shared = LLVM::AddressOfOp::create(
      builder, builder.getType<LLVM::LLVMPointerType>(3), kSharedMemoryName);
  int64_t bytes = getStageSharedBytes(function);
  // Without a window, the flags are dead while stages run.
  int64_t flagOffset = window > 1 ? bytes : 0;
  flags = crew.advance(shared, flagOffset);
  bytes = std::max(bytes, flagOffset + kWindowFlagBytes);
  for (AllocOp alloc : llvm::make_early_inc_range(function.getOps<AllocOp>())) {
    builder.setInsertionPoint(alloc);
    Value memory = crew.advance(shared, bytes);
    describe(memory, "on_chip");
    alloc.replaceAllUsesWith(memory);
    bytes += alloc.getBytesAttr().getInt();
    alloc.erase();
  }
  return bytes;
}

/// The whole grid copies, and each thread has several loads in flight.
void Server::copyLarge(Value to, Value from, int64_t bytes) {
  constexpr int64_t kVectorBytes = 16, kVectors = 4;
  auto type = VectorType::get(kVectorBytes / 4, builder.getI32Type());
  Integer stride = crew.blocks * (crew.threads * kVectorBytes);
  Integer first =
      (crew.block * crew.threads + crew.thread.to(64)) * kVectorBytes;
  crew.forEach(first, bytes, stride * kVectors, [&](Integer offset) {
    SmallVector<std::pair<Integer, Value>> loaded;
    for (int64_t number : llvm::seq(kVectors)) {
      Integer at = offset + stride * number;
      loaded.emplace_back(at, crew.valueIf(at < bytes, type, [&] {
        return LLVM::LoadOp::create(builder, type, crew.advance(from, at));
      }));
    }
    for (auto [at, vector] : loaded)
      crew.when(at < bytes, [&] {
        LLVM::StoreOp::create(builder, vector, crew.advance(to, at));
      });
  });
}

/// Whether the last look found the next request whole.
Integer Server::isFetched() {
  Integer next = position.get();
  return crew.wrap(crew.valueIf(next < width.get(), builder.getI1Type(), [&] {
    return crew.load(getMissingFlag(next), 32)
        .compare(arith::CmpIPredicate::ne, looks.get());
  }));
}

/// Puts a word of the window in its place. One that was not read is zero, and
/// will not be looked at, so it needs no branch either.
void Server::deliver(Integer index, Integer word) {
  Integer isInside = index < window * request.countWords();
  Integer ahead = index / request.countWords();
  Integer tag = word.apply<arith::ShRUIOp>(32).to(32);
  describe(ahead, "ahead");
  describe(tag, "tag");
  if (request.isSmall())
    crew.when(isInside, [&] {
      LLVM::StoreOp::create(builder, word.to(32),
                            crew.advance(serve.getInbox(), index * 4));
    });
  crew.when(isInside & tag.equals(getTag(ahead)).equals(0), [&] {
    LLVM::StoreOp::create(builder, looks.get(), getMissingFlag(ahead));
  });
}

/// One look at the host. It reads twice as many slots as the last one found
/// full, so that a lone request waits for little, and a stream for few trips.
void Server::fetch() {
  crew.syncBlock();
  Integer found = position.get();
  Integer slots = (found * 2).max(2).min(window).min(capacity.to(32));
  describe(slots, "slots");
  looks.set(looks.get() + 1);
  width.set(slots);
  position.set(crew.i32(0));

  Type i64 = builder.getI64Type();
  Integer words = crew.i32(request.countWords());
  SmallVector<std::pair<Integer, Integer>> loaded;
  for (int64_t first = 0; first < window * request.countWords();
       first += crew.threads) {
    Integer index = crew.thread + first;
    Value word = crew.valueIf(index < slots * words, i64, [&] {
      return crew.loadMapped(
          crew.advance(getSlot(serve.getRequests(), request, index / words),
                       index % words * 8));
    });
    describe(word, "word");
    loaded.emplace_back(index, crew.wrap(word));
  }
  crew.when(crew.isFirstThread(), [&] {
    Integer asked = crew.loadMapped(
        crew.advance(serve.getControl(), offsetof(RingControl, leave)));
    Integer now = readClock();
    describe(now, "now");
    describe(asked, "asked_to_leave");
    lastBusy.set((found > 0).select(now, lastBusy.get()));
    Integer leaves = asked.equals(serve.getLaunch()) |
                     (now - lastBusy.get() > serve.getIdle()) |
                     (now - start > serve.getStay());
    LLVM::StoreOp::create(builder, leaves.select(crew.i32(1), 0), flags);
  });

  for (auto [index, word] : loaded)
    deliver(index, word);
  crew.syncBlock();
  isLastLook.set(crew.load(flags, 32));
}

/// Gives whether there is a request to answer. If not, the grid must leave.
Integer Server::receive() {
  Type i1 = builder.getI1Type();
  Integer leaves = crew.wrap(crew.valueIf(crew.isFirstBlock(), i1, [&] {
    crew.repeatWhile(
        [&] { return isFetched().equals(0) & isLastLook.get().equals(0); },
        [&] { fetch(); });
    // The rest of a large request was written before its tag.
    if (!request.isSmall())
      crew.when(crew.isFirstThread(), [&] {
        LLVM::FenceOp::create(builder, AtomicOrdering::acquire);
      });
    return isFetched().equals(0);
  }));
  describe(leaves, "leaves");
  return (window > 1 ? leaves : crew.syncGridOrLeave(leaves, flags)).equals(0);
}

void Server::expand(StageOp stage) {
  int64_t blocks = stage.getBlocksAttr().getInt();
  crew.forEach(crew.block, blocks, crew.blocks, [&](Integer number) {
    SmallVector<Value> arguments{number.to(32)};
    describe(number, "block");
    llvm::append_range(arguments, stage.getArguments());
    crew.when(crew.thread < stage.getThreadsAttr().getInt(), [&] {
      LLVM::CallOp::create(builder, stage.getFunction(), arguments);
    });
    if (blocks > 1 && stage.getShared() > 0)
      crew.syncBlock();
  });
}

void Server::expand(ReplyOp reply) {
  SlotFormat format{reply.getBytesAttr().getInt()};
  Value place = getSlot(serve.getReplies(), format, crew.i32(0));
  Integer upper = getTag(crew.i32(0)).to(64).apply<arith::ShLIOp>(32);
  if (!format.isSmall()) {
    copyLarge(crew.advance(place, SlotFormat::lineBytes), reply.getOutbox(),
              format.bytes);
    crew.syncGrid();
    return crew.when(crew.isFirstBlock() & crew.isFirstThread(), [&] {
      crew.storeMapped(upper, place, AtomicOrdering::release);
    });
  }
  crew.when(crew.isFirstBlock(), [&] {
    SmallVector<std::pair<Integer, Value>> loaded;
    for (int64_t first = 0; first < format.countWords();
         first += crew.threads) {
      Integer index = crew.thread + first;
      Integer inside = index.min(format.countWords() - 1);
      loaded.emplace_back(
          index, crew.load(crew.advance(reply.getOutbox(), inside * 4), 32));
    }
    for (auto [index, data] : loaded)
      crew.when(index < format.countWords(), [&] {
        Value lower =
            arith::ExtUIOp::create(builder, builder.getI64Type(), data);
        crew.storeMapped(upper | lower, crew.advance(place, index * 8));
      });
  });
  // The next request may be at hand, and its stages would overwrite the outbox.
  if (window > 1)
    crew.syncBlock();
}

void Server::serveOne() {
  Value current = serve.getInbox();
  if (window > 1)
    current = crew.advance(current, position.get() * request.bytes);
  if (!request.isSmall()) {
    Value place = getSlot(serve.getRequests(), request, crew.i32(0));
    copyLarge(current, crew.advance(place, SlotFormat::lineBytes),
              request.bytes);
    crew.syncGrid();
  }
  serve.getBody()->getArgument(0).replaceAllUsesWith(current);
  for (Operation &op : llvm::make_early_inc_range(*serve.getBody())) {
    if (auto stage = dyn_cast<StageOp>(op))
      expand(stage);
    else if (auto reply = dyn_cast<ReplyOp>(op))
      expand(reply);
    else if (isa<BarrierOp>(op))
      crew.syncGrid();
    else
      op.moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
  }
  served.set(served.get() + 1);
  Integer next = slot.get() + 1;
  slot.set((next < capacity.to(32)).select(next, 0));
  position.set(position.get() + 1);
}

int64_t Server::expand() {
  Block *body = serve->getBlock();
  describe(start, "start");
  int64_t sharedBytes = placeSharedMemory();
  for (StageOp stage : llvm::make_early_inc_range(body->getOps<StageOp>())) {
    builder.setInsertionPoint(stage);
    expand(stage);
    stage.erase();
  }
  builder.setInsertionPoint(serve);
  // Shared memory may still hold the last launch's flags, whose looks had the
  // same numbers. A launch of one look would then never find its request.
  crew.when(crew.thread < window, [&] {
    LLVM::StoreOp::create(builder, crew.i32(0), getMissingFlag(crew.thread));
  });
  crew.repeatWhile([&] { return receive(); }, [&] { serveOne(); });
  crew.when(crew.isFirstBlock() & crew.isFirstThread(), [&] {
    LLVM::StoreOp::create(
        builder, served.get(),
        crew.advance(serve.getBoard(), offsetof(RingBoard, served)));
    crew.storeMapped(
        serve.getLaunch(),
        crew.advance(serve.getControl(), offsetof(RingControl, left)),
        AtomicOrdering::release);
  });
  serve.erase();
  return sharedBytes;
}

static LogicalResult expand(ServeOp serve, int64_t sharedLimit) {
  auto function = serve->getParentOfType<LLVM::LLVMFuncOp>();
  GridAttr grid = getGrid(serve);
  int64_t sharedBytes = Server(serve).expand();
  if (sharedBytes > sharedLimit)
    return emitError(function.getLoc())
           << "the ring needs " << sharedBytes
           << " bytes of shared memory, but the target has " << sharedLimit;
  function->setAttr(kGridAttrName,
                    GridAttr::get(function.getContext(), grid.getBlocks(),
                                  grid.getThreads(), 1, sharedBytes));
  for (unsigned index : llvm::seq(function.getNumArguments()))
    for (StringRef name : {kResidentAttrName, kPrivateAttrName})
      function.removeArgAttr(index, name);
  return success();
}

namespace {
struct ExpandRing : ring::impl::ExpandRingPassBase<ExpandRing> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<ServeOp> serves;
    module.walk([&](ServeOp serve) { serves.push_back(serve); });
    if (serves.empty())
      return;
    auto builder = OpBuilder::atBlockBegin(module.getBody());
    LLVM::GlobalOp::create(
        builder, module.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), 0), /*isConstant=*/false,
        LLVM::Linkage::External, kSharedMemoryName, Attribute(),
        kSharedAlignment, static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    for (ServeOp serve : serves)
      if (failed(expand(serve, sharedBytes)))
        return signalPassFailure();
  }
};
} // namespace
