// The plainest lowering there is: a kernel for each statement, a loop for each
// index of a reduction, and a test around each read that may leave its tensor.

#include "Accumulator.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTKGENTOLOOPS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using loops::Accumulator;

constexpr int64_t gpuThreads = 128;
constexpr int64_t mostGpuBlocks = 1 << 20;
constexpr int64_t mostCpuBlocks = 1 << 10;

namespace {
/// What a statement takes from the operator around it.
struct Arguments {
  explicit Arguments(StatementOp statement) {
    llvm::SetVector<Value> used;
    getUsedValuesDefinedAbove(statement.getBodyRegion(), used);
    for (Value value : used)
      add(value);
  }

  /// Tensors and scalars.
  llvm::SetVector<Value> values;
  /// Constants and arithmetic on scalars, each after its operands.
  llvm::SetVector<Operation *> ops;

private:
  void add(Value value) {
    Operation *op = value.getDefiningOp();
    if (isa<TensorType>(value.getType()) || isa<ScalarOp>(op)) {
      values.insert(value);
    } else if (!ops.contains(op) && !isOpenSize(value)) {
      for (Value operand : op->getOperands())
        add(operand);
      ops.insert(op);
    }
  }
};

class KernelBuilder {
public:
  KernelBuilder(StatementOp statement, bool isGpu)
      : statement(statement), isGpu(isGpu),
        builder(statement.getLoc(), statement->getParentOp()),
        elements(statement.getType().getNumElements()) {}

  LLVM::LLVMFuncOp build(StringRef name, const Arguments &arguments);

private:
  Value createInteger(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value widen(Value value) {
    return arith::ExtUIOp::create(builder, builder.getI64Type(), value);
  }

  Type getParameterType(Type type);
  LLVM::LLVMFuncOp declare(StringRef name, ArrayRef<Value> arguments);
  scf::ForOp createElementLoop(ValueRange parameters);

  Value getAddress(Value pointer, Type type, Value offset);

  YieldOp emitBody(Block &body);
  Value emitLoad(LoadOp load);
  Value emitReduce(ReduceOp reduce);
  void emitOp(Operation &op);
  Value emitAhead(Value value, Block &body, DenseSet<Value> &emitted);
  Value emitLength(BlockArgument index);
  void narrow(BlockArgument index, Value filter, Value &begin, Value &end);
  Accumulator::State emitTerms(ReduceOp reduce, Accumulator &accumulator,
                               unsigned dim, Value position, ValueRange state);

  StatementOp statement;
  bool isGpu;
  ImplicitLocOpBuilder builder;
  int64_t elements;
  /// A tensor maps to its pointer.
  IRMapping mapping;
};
} // namespace

Value KernelBuilder::getAddress(Value pointer, Type type, Value offset) {
  return LLVM::GEPOp::create(builder, pointer.getType(), getBitsType(type),
                             pointer, ValueRange{offset});
}

Value KernelBuilder::emitLoad(LoadOp load) {
  Value offset = createInteger(0);
  Value isInside = arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [subscript, size] : llvm::zip_equal(
           load.getSubscripts(), load.getSource().getType().getShape())) {
    Value at = mapping.lookup(subscript);
    Value bound = createInteger(size);
    offset = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(offset, bound), at);
    auto index = dyn_cast<BlockArgument>(subscript);
    if (!index || getStaticRange(index) > size ||
        isOpenSize(getIndexSize(index)))
      isInside = builder.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, at, bound),
          isInside);
  }

  Type bits = getBitsType(load.getType());
  auto read = [&]() -> Value {
    return LLVM::LoadOp::create(
        builder, bits,
        getAddress(mapping.lookup(load.getSource()), load.getType(), offset));
  };
  if (matchPattern(isInside, m_One()))
    return fromBits(builder, read(), load.getType());

  auto test = scf::IfOp::create(builder, bits, isInside, true);
  builder.setInsertionPointToStart(test.thenBlock());
  scf::YieldOp::create(builder, read());
  builder.setInsertionPointToStart(test.elseBlock());
  scf::YieldOp::create(
      builder, arith::ConstantIntOp::create(builder, bits, 0).getResult());
  builder.setInsertionPointAfter(test);
  return fromBits(builder, test.getResult(0), load.getType());
}

/// Leaves out the ends of a loop where the filter says `index >= a` or
/// `index < b` with bounds from outside the reduction, as a `range` does.
void KernelBuilder::narrow(BlockArgument index, Value filter, Value &begin,
                           Value &end) {
  while (auto both = filter.getDefiningOp<arith::AndIOp>()) {
    if (!both.getRhs().getDefiningOp<arith::AndIOp>())
      narrow(index, both.getRhs(), begin, end);
    filter = both.getLhs();
  }
  auto compare = filter.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getLhs() != index ||
      compare.getRhs().getParentBlock() == index.getOwner())
    return;
  Value bound = mapping.lookup(compare.getRhs());
  if (compare.getPredicate() == arith::CmpIPredicate::sge)
    begin = arith::MaxSIOp::create(builder, begin, bound);
  if (compare.getPredicate() == arith::CmpIPredicate::slt)
    end = arith::MinSIOp::create(builder, end, bound);
}

/// Emits a value of a reduction's body ahead of the loop that holds the rest.
Value KernelBuilder::emitAhead(Value value, Block &body,
                               DenseSet<Value> &emitted) {
  Operation *op = value.getDefiningOp();
  if (op && op->getBlock() == &body && emitted.insert(value).second) {
    op->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        emitAhead(operand, body, emitted);
    });
    emitOp(*op);
  }
  return mapping.lookupOrNull(value);
}

/// Where the loop over an index of open size ends. Its bound can only have
/// folded away with a filter that is false.
Value KernelBuilder::emitLength(BlockArgument index) {
  Block &body = *index.getOwner();
  SmallVector<Value> pending(body.back().getOperands().drop_front());
  DenseSet<Value> seen, emitted;
  for (size_t next = 0; next < pending.size(); ++next) {
    Operation *op = pending[next].getDefiningOp();
    if (isa<arith::AndIOp>(op) && seen.insert(pending[next]).second)
      pending.insert(pending.begin() + next + 1, op->operand_begin(),
                     op->operand_end());
    if (auto test = dyn_cast<arith::CmpIOp>(op);
        test && test.getLhs() == index &&
        test.getPredicate() == arith::CmpIPredicate::slt)
      return emitAhead(test.getRhs(), body, emitted);
  }
  return createInteger(0);
}

/// Emits the loops over the indices from `dim` on, and returns the state after
/// them. `position` counts row-major over the earlier indices.
Accumulator::State KernelBuilder::emitTerms(ReduceOp reduce,
                                            Accumulator &accumulator,
                                            unsigned dim, Value position,
                                            ValueRange state) {
  Block &body = *reduce.getBody();
  if (dim == body.getNumArguments()) {
    YieldOp yield = emitBody(body);
    Accumulator::State next =
        accumulator.step(state, mapping.lookup(yield.getValue()), position);
    if (Value filter = yield.getFilter())
      for (auto [after, before] : llvm::zip_equal(next, state))
        after = arith::SelectOp::create(builder, mapping.lookup(filter), after,
                                        before);
    return next;
  }

  Value size = createInteger(getStaticRange(body.getArgument(dim)));
  Value begin = createInteger(0), end = size;
  if (isOpenSize(reduce.getSizes()[dim]))
    end = emitLength(body.getArgument(dim));
  else if (Value filter = cast<YieldOp>(body.back()).getFilter())
    narrow(body.getArgument(dim), filter, begin, end);
  auto loop = scf::ForOp::create(builder, begin, end, createInteger(1), state);
  builder.setInsertionPointToStart(loop.getBody());
  mapping.map(body.getArgument(dim), loop.getInductionVar());
  describe(loop.getInductionVar(), cast<StringAttr>(reduce.getIndices()[dim]));
  for (Value partial : loop.getRegionIterArgs())
    describe(partial, stringifyCombiner(reduce.getCombiner()));
  position = builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::MulIOp>(position, size),
      loop.getInductionVar());
  scf::YieldOp::create(builder, emitTerms(reduce, accumulator, dim + 1,
                                          position, loop.getRegionIterArgs()));
  builder.setInsertionPointAfter(loop);
  return loop.getResults();
}

Value KernelBuilder::emitReduce(ReduceOp reduce) {
  Type termType = reduce.getBody()->getTerminator()->getOperand(0).getType();
  Accumulator accumulator(builder, reduce.getCombiner(), termType);
  Accumulator::State state = accumulator.start();
  return accumulator.finish(
      emitTerms(reduce, accumulator, 0, createInteger(0), state));
}

void KernelBuilder::emitOp(Operation &op) {
  if (auto load = dyn_cast<LoadOp>(op))
    mapping.map(load.getResult(), emitLoad(load));
  else if (auto reduce = dyn_cast<ReduceOp>(op))
    mapping.map(reduce.getResult(), emitReduce(reduce));
  else
    builder.clone(op, mapping);
}

YieldOp KernelBuilder::emitBody(Block &body) {
  for (Operation &op : body.without_terminator())
    emitOp(op);
  return cast<YieldOp>(body.getTerminator());
}

Type KernelBuilder::getParameterType(Type type) {
  if (isa<TensorType>(type))
    return builder.getType<LLVM::LLVMPointerType>(isGpu ? 1 : 0);
  return getBitsType(type);
}

LLVM::LLVMFuncOp KernelBuilder::declare(StringRef name,
                                        ArrayRef<Value> arguments) {
  SmallVector<Type> types = llvm::map_to_vector(arguments, [&](Value argument) {
    return getParameterType(argument.getType());
  });
  types.push_back(getParameterType(statement.getType()));
  if (!isGpu)
    types.append(2, builder.getI32Type());
  auto kernel = LLVM::LLVMFuncOp::create(
      builder, name,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  types));

  int64_t threads = isGpu ? gpuThreads : 1;
  int64_t blocks = std::clamp<int64_t>(llvm::divideCeil(elements, threads), 1,
                                       isGpu ? mostGpuBlocks : mostCpuBlocks);
  kernel->setAttr("kgen.grid",
                  builder.getAttr<GridAttr>(blocks, threads, 1, 0));
  if (isGpu) {
    kernel->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
    kernel->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    builder.getDenseI32ArrayAttr({gpuThreads, 1, 1}));
  }
  return kernel;
}

/// The loop over the row-major positions that one thread computes.
scf::ForOp KernelBuilder::createElementLoop(ValueRange parameters) {
  Value end = createInteger(elements);
  if (isGpu) {
    Type i32 = builder.getI32Type();
    Value threads = createInteger(gpuThreads);
    Value block = widen(NVVM::BlockIdXOp::create(builder, i32));
    Value blocks = widen(NVVM::GridDimXOp::create(builder, i32));
    Value thread = widen(NVVM::ThreadIdXOp::create(builder, i32));
    Value first = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, block, threads), thread);
    return scf::ForOp::create(builder, first, end,
                              arith::MulIOp::create(builder, blocks, threads));
  }
  Value block = widen(parameters.drop_back().back());
  Value blocks = widen(parameters.back());
  Value one = createInteger(1);
  auto getStart = [&](Value number) -> Value {
    return arith::DivUIOp::create(
        builder, arith::MulIOp::create(builder, number, end), blocks);
  };
  Value first = getStart(block);
  Value last = getStart(arith::AddIOp::create(builder, block, one));
  return scf::ForOp::create(builder, first, last, one);
}

LLVM::LLVMFuncOp KernelBuilder::build(StringRef name,
                                      const Arguments &arguments) {
  LLVM::LLVMFuncOp kernel = declare(name, arguments.values.getArrayRef());
  Block *entry = kernel.addEntryBlock(builder);
  builder.setInsertionPointToStart(entry);
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, ValueRange()));
  for (auto [argument, parameter] :
       llvm::zip_first(arguments.values, entry->getArguments()))
    mapping.map(argument,
                isa<TensorType>(argument.getType())
                    ? parameter
                    : fromBits(builder, parameter, argument.getType()));
  for (Operation *op : arguments.ops)
    builder.clone(*op, mapping);

  scf::ForOp loop = createElementLoop(entry->getArguments());
  builder.setInsertionPointToStart(loop.getBody());
  Value position = loop.getInductionVar();
  mapping.map(statement.getBody()->getArguments(),
              delinearize(builder, statement.getLoc(), position,
                          getStaticRanges(statement)));
  for (auto [index, name] : llvm::zip_equal(statement.getBody()->getArguments(),
                                            statement.getIndices()))
    describe(mapping.lookup(index), cast<StringAttr>(name));
  Value element = mapping.lookup(emitBody(*statement.getBody()).getValue());
  Value destination = entry->getArgument(arguments.values.size());
  Value address = getAddress(destination, element.getType(), position);
  LLVM::StoreOp::create(builder, toBits(builder, element), address);
  return kernel;
}

static void convert(StatementOp statement, StringRef name, bool isGpu) {
  Arguments arguments(statement);
  KernelBuilder(statement, isGpu).build(name, arguments);

  ImplicitLocOpBuilder builder(statement.getLoc(), statement);
  Value memory =
      AllocOp::create(builder, statement.getType(), statement.getSizes());
  describe(memory, statement.getName());
  auto launch = LaunchOp::create(builder, TypeRange{memory.getType()}, name,
                                 arguments.values.getArrayRef(), memory);
  statement->replaceAllUsesWith(launch);
  statement.erase();
}

namespace {
struct ConvertKGenToLoopsPass
    : kgen::impl::ConvertKGenToLoopsBase<ConvertKGenToLoopsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkRangesAreStatic(getOperation())))
      return signalPassFailure();
    unsigned count = 0;
    getOperation().walk([&](StatementOp statement) {
      convert(statement, "plain_" + std::to_string(count++), gpu);
    });
  }
};
} // namespace
