#include "Crew.h"

#include "KGen/Conversion/Names.h"
#include "KGen/Runtime/RingLayout.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;
using LLVM::AtomicOrdering;

/// Stages number their barriers from 0.
constexpr int64_t kBlockBarrier = 15;
/// An arrival that outweighs all others, and says that the grid leaves.
constexpr int64_t kLeaving = int64_t{1} << 62;
constexpr StringLiteral kGpuScope = "device";

/// Memory that is allocated after the first branch would stay memory.
static Value allocateAtEntry(ImplicitLocOpBuilder &builder, Type type) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(builder.getBlock());
  return LLVM::AllocaOp::create(builder,
                                builder.getType<LLVM::LLVMPointerType>(), type,
                                Integer(builder, 1, 32));
}

Variable::Variable(ImplicitLocOpBuilder &builder, StringRef name, Value first)
    : builder(builder), type(first.getType()),
      memory(allocateAtEntry(builder, type)) {
  describe(memory, name);
  set(first);
}

Integer Variable::get() const {
  return {builder, LLVM::LoadOp::create(builder, type, memory)};
}

void Variable::set(Value value) const {
  LLVM::StoreOp::create(builder, value, memory);
}

template <typename SpecialRegisterOp>
static Integer read(ImplicitLocOpBuilder &builder) {
  return {builder, SpecialRegisterOp::create(builder, builder.getI32Type())};
}

Crew::Crew(ServeOp serve)
    : builder(ImplicitLocOpBuilder::atBlockBegin(serve.getLoc(),
                                                 serve->getBlock())),
      threads(getGrid(serve).getThreads()),
      isAlone(getGrid(serve).getBlocks() == 1),
      thread(read<NVVM::ThreadIdXOp>(builder)),
      block((isAlone ? i32(0) : read<NVVM::BlockIdXOp>(builder)).to(64)),
      blocks((isAlone ? i32(1) : read<NVVM::GridDimXOp>(builder)).to(64)),
      expected(builder, "expected", block.like(0)) {
  if (isAlone)
    return;
  describe(block, "own_block");
  describe(blocks, "blocks");
  auto getCounter = [&](Integer launch) {
    return advance(serve.getBoard(),
                   launch % 2 * int64_t{sizeof(uint64_t)} +
                       int64_t{offsetof(::kgen::RingBoard, arrivals)});
  };
  Integer launch = wrap(serve.getLaunch());
  arrivals = getCounter(launch);
  describe(arrivals, "arrivals");
  when(isFirstBlock() & isFirstThread(), [&] {
    LLVM::StoreOp::create(builder, launch.like(0), getCounter(launch + 1));
  });
}

Value Crew::advance(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                             pointer, bytes);
}

Value Crew::advance(Value pointer, int64_t bytes) {
  return advance(pointer, Integer(builder, bytes));
}

Integer Crew::load(Value pointer, unsigned width) {
  return wrap(
      LLVM::LoadOp::create(builder, builder.getIntegerType(width), pointer));
}

static Value loadAtomic(ImplicitLocOpBuilder &builder, Value pointer,
                        AtomicOrdering ordering, StringRef scope) {
  return LLVM::LoadOp::create(builder, builder.getI64Type(), pointer,
                              /*alignment=*/8, /*isVolatile=*/false,
                              /*isNonTemporal=*/false, /*isInvariant=*/false,
                              /*isInvariantGroup=*/false, ordering, scope);
}

Integer Crew::loadMapped(Value pointer) {
  return wrap(loadAtomic(builder, pointer, AtomicOrdering::monotonic, ""));
}

void Crew::storeMapped(Value word, Value pointer, AtomicOrdering ordering) {
  LLVM::StoreOp::create(builder, word, pointer, /*alignment=*/8,
                        /*isVolatile=*/false, /*isNonTemporal=*/false,
                        /*isInvariantGroup=*/false, ordering);
}

void Crew::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
}

Value Crew::valueIf(Value condition, Type type, function_ref<Value()> compute) {
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  auto branch =
      scf::IfOp::create(builder, type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, compute());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, zero);
  return branch.getResult(0);
}

void Crew::repeatWhile(function_ref<Value()> condition,
                       function_ref<void()> body) {
  auto loop = scf::WhileOp::create(builder, TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&loop.getBefore());
  scf::ConditionOp::create(builder, condition(), ValueRange());
  builder.createBlock(&loop.getAfter());
  body();
  scf::YieldOp::create(builder);
}

void Crew::forEach(Value first, int64_t end, Value step,
                   function_ref<void(Integer)> body) {
  auto loop = scf::ForOp::create(builder, first, wrap(first).like(end), step);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  body(wrap(loop.getInductionVar()));
}

void Crew::syncBlock() {
  NVVM::BarrierOp::create(builder, TypeRange(), i32(kBlockBarrier),
                          i32(threads), /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
}

/// For each block's first thread. The block's barriers on both sides extend its
/// release and its acquire to the other threads.
Integer Crew::arriveAndWait(Value amount) {
  Integer target = expected.get() + blocks;
  expected.set(target);
  LLVM::FenceOp::create(builder, AtomicOrdering::release, kGpuScope);
  LLVM::AtomicRMWOp::create(builder, LLVM::AtomicBinOp::add, arrivals, amount,
                            AtomicOrdering::monotonic, kGpuScope);
  auto loop = scf::WhileOp::create(builder, amount.getType(), ValueRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&loop.getBefore());
  Value count =
      loadAtomic(builder, arrivals, AtomicOrdering::acquire, kGpuScope);
  scf::ConditionOp::create(builder, wrap(count) < target, count);
  builder.createBlock(&loop.getAfter(), {}, amount.getType(), loop.getLoc());
  scf::YieldOp::create(builder);
  return wrap(loop.getResult(0));
}

void Crew::syncGrid() {
  syncBlock();
  if (isAlone)
    return;
  when(isFirstThread(), [&] { arriveAndWait(block.like(1)); });
  syncBlock();
}

Integer Crew::syncGridOrLeave(Value leaves, Value flag) {
  syncBlock();
  if (isAlone)
    return wrap(leaves);
  when(isFirstThread(), [&] {
    Integer count =
        arriveAndWait(wrap(leaves).select(block.like(kLeaving), int64_t{1}));
    LLVM::StoreOp::create(builder, (count / kLeaving).to(32), flag);
  });
  syncBlock();
  Integer isLeaving = load(flag, 32) > 0;
  describe(isLeaving, "is_leaving");
  syncBlock();
  return isLeaving;
}
