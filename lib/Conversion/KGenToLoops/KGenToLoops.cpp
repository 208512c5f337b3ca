// The plainest lowering there is: a kernel for each statement, whose threads
// each take elements in turn.

#include "ElementEmitter.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTKGENTOLOOPS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t gpuThreads = 128;
constexpr int64_t mostGpuThreads = 512;
constexpr int64_t mostGpuBlocks = 1 << 20;
constexpr int64_t mostCpuBlocks = 1 << 10;

namespace {
/// What a statement takes from the operator around it.
struct Arguments {
  explicit Arguments(StatementOp statement) {
    llvm::SetVector<Value> used;
    getUsedValuesDefinedAbove(statement.getBodyRegion(), used);
    used.insert_range(statement.getSizes());
    for (Value value : used)
      add(value);
  }

  /// Tensors, scalars and dynamic axes.
  llvm::SetVector<Value> values;
  /// Constants and arithmetic on scalars, each after its operands.
  llvm::SetVector<Operation *> ops;

private:
  void add(Value value) {
    Operation *op = value.getDefiningOp();
    if (isa<TensorType>(value.getType()) || isa<AxisOp, ScalarOp>(op)) {
      values.insert(value);
    } else if (!ops.contains(op) && !isOpenSize(value)) {
      for (Value operand : op->getOperands())
        add(operand);
      ops.insert(op);
    }
  }
};

/// A statement's indices, by how their elements wait for each other.
struct Nest {
  explicit Nest(StatementOp statement) {
    std::optional<Recurrence> recurrence = Recurrence::match(statement);
    step = recurrence ? recurrence->getStep() : nullptr;
    for (BlockArgument index : statement.getBody()->getArguments())
      if (index != step)
        (!recurrence || recurrence->isLane(index) ? lanes : coupled)
            .push_back(index);
  }

  /// Elements that differ along these never read each other.
  SmallVector<Value> lanes;
  /// Null unless it is a recurrence.
  Value step;
  /// Each step along these reads the earlier steps of the others.
  SmallVector<Value> coupled;
};

class KernelBuilder {
public:
  /// `written` is the statement, or the base of its scatter.
  KernelBuilder(StatementOp statement, Value written, bool isGpu)
      : statement(statement), written(written), isGpu(isGpu), nest(statement),
        builder(statement->getParentOp()), emitter(builder) {
    builder.setLoc(statement.getLoc());
  }

  void build(StringRef name, const Arguments &arguments);

private:
  /// Who shares the iterations of a loop.
  enum class Sharers { Nobody, Threads, Blocks, Grid };

  template <typename RegisterOp>
  Integer readRegister() {
    return builder.wrap(arith::ExtUIOp::create(
        builder, builder.getI64Type(),
        RegisterOp::create(builder, builder.getI32Type())));
  }

  void declare(StringRef name);
  void bind(Value argument);
  void finishSignature();
  scf::ForOp createLoop(Integer count, Sharers sharers);
  scf::ForOp enterLoop(ArrayRef<Value> indices, Sharers sharers);
  void emitElements();

  StatementOp statement;
  Value written;
  bool isGpu;
  Nest nest;
  StatementBuilder builder;
  loops::ElementEmitter emitter;
  LLVM::LLVMFuncOp kernel;
  int64_t threads = 1;
};
} // namespace

static double countElements(ArrayRef<Value> indices) {
  return getExpectedCount(llvm::map_to_vector(indices, getIndexSize));
}

void KernelBuilder::declare(StringRef name) {
  kernel = LLVM::LLVMFuncOp::create(
      builder, name,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {}));
  double lanes = countElements(nest.lanes);
  if (isGpu && nest.coupled.empty()) {
    threads = gpuThreads;
    lanes = std::ceil(lanes / gpuThreads);
  } else if (isGpu) {
    threads = static_cast<int64_t>(llvm::PowerOf2Ceil(static_cast<uint64_t>(
        std::clamp<double>(countElements(nest.coupled), 32, mostGpuThreads))));
  }
  auto blocks = static_cast<int64_t>(
      std::clamp<double>(lanes, 1, isGpu ? mostGpuBlocks : mostCpuBlocks));
  kernel->setAttr("kgen.grid",
                  builder.getAttr<GridAttr>(blocks, threads, 1, 0));
  if (isGpu) {
    kernel->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
    kernel->setAttr(
        NVVM::NVVMDialect::getReqntidAttrName(),
        builder.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  }
  builder.setInsertionPointToStart(kernel.addEntryBlock(builder));
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, ValueRange()));
}

/// Adds the parameters that `kgen.launch` passes for an operand.
void KernelBuilder::bind(Value argument) {
  auto add = [&](Type type) {
    return kernel.front().addArgument(type, builder.getLoc());
  };
  auto tensor = dyn_cast<RankedTensorType>(argument.getType());
  if (!tensor)
    return emitter.mapping.map(
        argument, fromBits(builder, add(getBitsType(argument.getType())),
                           argument.getType()));
  Memory &memory = emitter.memories[argument];
  memory.pointer = add(builder.getType<LLVM::LLVMPointerType>(isGpu ? 1 : 0));
  for (int64_t size : tensor.getShape())
    memory.sizes.push_back(ShapedType::isDynamic(size)
                               ? add(builder.getI64Type())
                               : Value(builder.constant(size)));
}

void KernelBuilder::finishSignature() {
  for (int number = 0; !isGpu && number < 2; ++number)
    kernel.front().addArgument(builder.getI32Type(), builder.getLoc());
  kernel.setFunctionType(LLVM::LLVMFunctionType::get(
      builder.getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(kernel.front().getArgumentTypes())));
}

/// The loop over the positions below `count` that one thread takes.
scf::ForOp KernelBuilder::createLoop(Integer count, Sharers sharers) {
  auto create = [&](Value first, Value end, Value step) {
    return scf::ForOp::create(builder, first, end, step);
  };
  if (sharers == Sharers::Nobody || (sharers == Sharers::Threads && !isGpu))
    return create(builder.constant(0), count, builder.constant(1));
  if (sharers == Sharers::Threads)
    return create(readRegister<NVVM::ThreadIdXOp>(), count,
                  builder.constant(threads));
  if (isGpu) {
    Integer block = readRegister<NVVM::BlockIdXOp>();
    Integer blocks = readRegister<NVVM::GridDimXOp>();
    if (sharers == Sharers::Blocks)
      return create(block, count, blocks);
    Integer thread = readRegister<NVVM::ThreadIdXOp>();
    Integer first = block * threads + thread;
    return create(first, count, blocks * threads);
  }
  auto widen = [&](Value number) {
    return builder.wrap(
        arith::ExtUIOp::create(builder, builder.getI64Type(), number));
  };
  Integer block = widen(kernel.getArguments().drop_back().back());
  Integer blocks = widen(kernel.getArguments().back());
  Integer first = block * count / blocks, end = (block + 1) * count / blocks;
  return create(first, end, builder.constant(1));
}

/// Moves into a loop over the row-major positions of some indices.
scf::ForOp KernelBuilder::enterLoop(ArrayRef<Value> indices, Sharers sharers) {
  auto sizes = llvm::map_to_vector(indices, [&](Value index) {
    return emitter.mapping.lookup(getIndexSize(index));
  });
  scf::ForOp loop = createLoop(builder.multiply(sizes), sharers);
  builder.setInsertionPointToStart(loop.getBody());
  for (auto [index, value] : llvm::zip_equal(
           indices, builder.delinearize(loop.getInductionVar(), sizes))) {
    emitter.mapping.map(index, value);
    describe(value, getIndexRanges(
                        statement)[cast<BlockArgument>(index).getArgNumber()]
                        .name);
  }
  return loop;
}

void KernelBuilder::emitElements() {
  Value position = enterLoop(nest.lanes, nest.coupled.empty() ? Sharers::Grid
                                                              : Sharers::Blocks)
                       .getInductionVar();
  if (nest.step)
    enterLoop(nest.step, Sharers::Nobody);
  if (!nest.coupled.empty()) {
    scf::ForOp loop = enterLoop(nest.coupled, Sharers::Threads);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(loop);
    if (isGpu)
      NVVM::Barrier0Op::create(builder);
  }

  Value element = emitter.emit(statement);
  if (ScatterOp scatter = getScatter(statement))
    return emitter.send(scatter, element);
  const Memory &memory = emitter.memories.at(written);
  if (nest.step)
    position = builder.linearize(
        llvm::map_to_vector(
            statement.getBody()->getArguments(),
            [&](Value index) { return emitter.mapping.lookup(index); }),
        memory.sizes);
  Value address = emitter.getAddress(memory, element.getType(), position);
  LLVM::StoreOp::create(builder, toBits(builder, element), address);
}

void KernelBuilder::build(StringRef name, const Arguments &arguments) {
  declare(name);
  for (Value argument : arguments.values)
    bind(argument);
  bind(written);
  finishSignature();
  for (Operation *op : arguments.ops)
    builder.clone(*op, emitter.mapping);
  emitElements();
}

static void convert(StatementOp statement, StringRef name, bool isGpu) {
  Arguments arguments(statement);
  ScatterOp scatter = getScatter(statement);
  Operation *replaced = scatter ? scatter : statement.getOperation();
  Value written = scatter ? scatter.getBase() : statement.getResult();
  KernelBuilder(statement, written, isGpu).build(name, arguments);

  ImplicitLocOpBuilder builder(statement.getLoc(), replaced);
  if (!scatter) {
    written =
        AllocOp::create(builder, statement.getType(), statement.getSizes());
    describe(written, statement.getName());
  }
  replaced->replaceAllUsesWith(
      LaunchOp::create(builder, TypeRange{written.getType()}, name,
                       arguments.values.getArrayRef(), written));
  if (scatter)
    scatter.erase();
  statement.erase();
}

namespace {
struct ConvertKGenToLoopsPass
    : mlir::kgen::impl::ConvertKGenToLoopsBase<ConvertKGenToLoopsPass> {
  using Base::Base;

  void runOnOperation() override {
    unsigned count = 0;
    for (OperatorOp op : llvm::to_vector(getOperation().getOps<OperatorOp>())) {
      expandScatters(op, Shortcuts::Avoided);
      expandSorts(op, Shortcuts::Avoided);
      for (StatementOp statement : llvm::to_vector(op.getOps<StatementOp>()))
        convert(statement, "plain_" + std::to_string(count++), gpu);
    }
  }
};
} // namespace
