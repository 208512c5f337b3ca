// Walks a kernel and emits what one of its threads does.

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "KeptValues.h"
#include "Operands.h"
#include "RegisterDistance.h"
#include "Roles.h"
#include "Updates.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

void tile::keepRolled(scf::ForOp loop) {
  MLIRContext *context = loop.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(context, BoolAttr::get(context, true),
                                          {}, {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

namespace {

class KernelConverter {
public:
  KernelConverter(KernelOp kernel, LLVM::LLVMFuncOp function)
      : thread(function, kernel.getGrid()->getThreads(), getTeamBlocks(kernel)),
        builder(thread.builder) {}

  void lowerBlock(Block &block);

  Thread thread;

private:
  void lowerOp(Operation *op);
  void lowerElementwise(Operation *op);
  void lowerInto(Block &source, Block *destination);
  void lower(arith::ConstantOp constant);
  void lower(tile::IotaOp iota);
  void lower(BroadcastOp broadcast);
  SmallVector<Value> packCarried(scf::ForOp loop, ValueRange tiles);
  void unpackCarried(ValueRange tiles, ValueRange values);
  void lower(scf::ForOp loop);
  void lower(scf::IfOp branch);

  template <typename SpecialRegisterOp>
  void readSpecialRegister(Operation *op, int64_t count) {
    Value number = SpecialRegisterOp::create(
        builder, builder.getI32Type(),
        builder.getAttr<LLVM::ConstantRangeAttr>(32, 0, count));
    thread.set(op->getResult(0), {thread.wrap(number).to(64)});
  }

  ImplicitLocOpBuilder &builder;
  std::optional<Roles> roles;
};

} // namespace

void KernelConverter::lower(arith::ConstantOp constant) {
  TypedAttr value = constant.getValue();
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<TypedAttr>();
  thread.set(constant, Registers(getLayout(constant.getType()).countRegisters(),
                                 arith::ConstantOp::create(builder, value)));
}

void KernelConverter::lower(tile::IotaOp iota) {
  ArrayRef<Digit> digits =
      getLayout(iota.getType()).getSpreads().front().getDigits();
  Integer first =
      thread.getScalar(iota.getOrigin()) +
      thread.getPosition(digits).to(iota.getType().getElementTypeBitWidth());
  Registers indices;
  for (int64_t number : llvm::seq(countRegisters(digits)))
    indices.push_back(first + getPosition(digits, 0, number));
  thread.set(iota, std::move(indices));
}

void KernelConverter::lower(BroadcastOp broadcast) {
  LayoutAttr layout = getLayout(broadcast.getType());
  Registers copies;
  for (int64_t number : llvm::seq(layout.countRegisters()))
    copies.push_back(
        thread.get(broadcast.getSource(), splitRegister(layout, number)));
  thread.set(broadcast, std::move(copies));
}

void KernelConverter::lowerElementwise(Operation *op) {
  Type type = op->getResult(0).getType();
  Registers results;
  // Broadcast operands repeat, and so would the work.
  DenseMap<SmallVector<Value>, Value> known;
  for (int64_t number : llvm::seq(getLayout(type).countRegisters())) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(
          thread.get(operand)[number % thread.get(operand).size()]);
    Value &result = known[operands];
    if (!result && number > 0 && isa<arith::DivUIOp, arith::RemUIOp>(op))
      if (auto distance = findDistance(op->getResult(0),
                                       splitRegister(getLayout(type), number)))
        result = thread.wrap(results.front()) + *distance;
    if (!result && isa<ConvertOp>(op) && getElementTypeOrSelf(type).isF32())
      result = thread.widenPacked(operands.front());
    if (!result) {
      Operation *scalar = builder.clone(*op);
      scalar->setOperands(operands);
      result = scalar->getResult(0);
      result.setType(getElementTypeOrSelf(type));
    }
    results.push_back(result);
  }
  thread.set(op->getResult(0), std::move(results));
}

void KernelConverter::lowerInto(Block &source, Block *destination) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(destination);
  lowerBlock(source);
  scf::YieldOp::create(builder,
                       thread.flatten(source.getTerminator()->getOperands()));
}

/// Whether a loop carries the 16-bit results of a load. They go in pairs, since
/// taking them apart would wait for the load.
static bool isCarriedInPairs(Value yielded) {
  return yielded.getDefiningOp<LoadOp>() &&
         getElementTypeOrSelf(yielded).getIntOrFloatBitWidth() == 16 &&
         getLayout(yielded.getType()).countRegisters() % 2 == 0;
}

SmallVector<Value> KernelConverter::packCarried(scf::ForOp loop,
                                                ValueRange tiles) {
  SmallVector<Value> values;
  for (auto [tile, yielded] : llvm::zip(tiles, loop.getYieldedValues())) {
    ArrayRef<Value> elements = thread.get(tile);
    for (; isCarriedInPairs(yielded) && !elements.empty();
         elements = elements.drop_front(2))
      values.push_back(thread.pack(elements.take_front(2)));
    llvm::append_range(values, elements);
  }
  return values;
}

void KernelConverter::unpackCarried(ValueRange tiles, ValueRange values) {
  SmallVector<Value> elements;
  for (Value value : values)
    if (isa<VectorType>(value.getType()))
      for (int64_t lane : {0, 1})
        elements.push_back(vector::ExtractOp::create(builder, value, lane));
    else
      elements.push_back(value);
  thread.unflatten(tiles, elements);
}

void KernelConverter::lower(scf::ForOp loop) {
  Integer begin = thread.getScalar(loop.getLowerBound());
  Integer step = thread.getScalar(loop.getStep());
  auto isMaximum = loop->getAttrOfType<BoolAttr>(kExtremeAttrName);
  bool sharesLanes =
      isMaximum && loop.getNumResults() == 1 && thread.teamSize >= kWarpSize;
  if (sharesLanes) {
    begin = begin + step * thread.getLane().to(64);
    step = step * kWarpSize;
  }
  auto lowered =
      scf::ForOp::create(builder, begin, thread.getScalar(loop.getUpperBound()),
                         step, packCarried(loop, loop.getInitArgs()),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  // A tile is all the unrolling that the schedule asked for.
  keepRolled(lowered);
  builder.setInsertionPointToEnd(lowered.getBody());
  unpackCarried(loop.getBody()->getArguments(),
                lowered.getBody()->getArguments());
  lowerBlock(*loop.getBody());
  scf::YieldOp::create(builder, packCarried(loop, loop.getYieldedValues()));
  builder.setInsertionPointAfter(lowered);
  unpackCarried(loop.getResults(), lowered.getResults());
  if (sharesLanes)
    thread.set(
        loop.getResult(0),
        {findWarpExtreme(lowered.getResult(0), isMaximum.getValue(), thread)});
}

void KernelConverter::lower(scf::IfOp branch) {
  SmallVector<Type> types;
  for (Type type : branch.getResultTypes())
    types.append(getLayout(type).countRegisters(), getElementTypeOrSelf(type));
  auto lowered = scf::IfOp::create(
      builder, types, thread.getScalar(branch.getCondition()),
      /*addThenBlock=*/true, /*addElseBlock=*/branch.elseBlock() != nullptr);
  lowerInto(*branch.thenBlock(), lowered.thenBlock());
  if (branch.elseBlock())
    lowerInto(*branch.elseBlock(), lowered.elseBlock());
  thread.unflatten(branch.getResults(), lowered.getResults());
}

void KernelConverter::lowerOp(Operation *op) {
  builder.setLoc(op->getLoc());
  awaitReaders(op, thread);
  TypeSwitch<Operation *>(op)
      .Case<arith::ConstantOp, tile::IotaOp, BroadcastOp, scf::ForOp,
            scf::IfOp>([&](auto each) { lower(each); })
      .Case<ShareOp, TakeOp, ClearLinesOp>(
          [&](auto each) { tile::lower(each, thread); })
      .Case<LoadOp, StoreOp, ReduceOp, ScanOp, MmaOp, MmaWaitOp, StashOp,
            HandOverOp, TakeOverOp>(
          [&](auto each) { tile::lower(each, thread); })
      .Case<WarpMmaOp, AddPartialsOp, RepeatOp, FetchOp, PrefetchOp>(
          [&](auto each) { tile::lower(each, thread); })
      .Case<AcquireOp, ReleaseOp, SkipOp, CopyAsyncOp, GatherAsyncOp,
            StoreAsyncOp, ExchangeOp, ConsumerIdOp, PassTurnOp, AwaitTurnOp>(
          [&](auto each) { roles->lower(each); })
      .Case([&](RolesOp each) {
        roles.emplace(each, thread).emit([&](Block &role) {
          lowerBlock(role);
        });
      })
      .Case([&](BlockIdOp id) {
        readSpecialRegister<NVVM::BlockIdXOp>(op, id.getCountAttr().getInt());
      })
      .Case([&](ClusterRankOp rank) {
        readSpecialRegister<NVVM::ClusterId>(op, rank.getCountAttr().getInt());
      })
      .Case([&](LinesOp lines) {
        thread.set(lines, {thread.getScalar(lines.getMatrix()) +
                           thread.getScalar(lines.getFirst()).to(32) *
                               lines.getType().getLineBytes()});
      })
      .Case<RingOp, scf::YieldOp>([](auto) {})
      .Default([&](Operation *) { lowerElementwise(op); });
}

void KernelConverter::lowerBlock(Block &block) {
  sinkKeptLoads(block);
  for (Operation &op : block)
    lowerOp(&op);
}

static LogicalResult checkTile(Operation *op, Value value) {
  constexpr int64_t kMostRegisters = 256;
  /// What a consumer needs besides its accumulator.
  constexpr int64_t kSpareRegisters = 32;
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return success();
  auto layout = dyn_cast_or_null<LayoutAttr>(type.getEncoding());
  if (!layout)
    return op->emitOpError("has no layout; run tile-assign-layouts first");
  if (!layout.hasDisjointThreads())
    return emitError(op->getLoc())
           << "a tile's dimensions compete for the same threads in " << layout
           << "; give one of them tiles of 1";
  auto roles = op->getParentOfType<RolesOp>();
  int64_t limit =
      isa<MmaOp>(op) && roles
          ? roles.getConsumerRegistersAttr().getInt() - kSpareRegisters
          : kMostRegisters;
  if (layout.countRegisters() > limit)
    return emitError(op->getLoc())
           << "a tile needs " << layout.countRegisters()
           << " registers a thread, but at most " << limit
           << " are free; use smaller tiles or more threads";
  return success();
}

static LogicalResult checkConvertible(Operation *op) {
  if (!isa<TileDialect>(op->getDialect()) &&
      !op->hasTrait<OpTrait::Elementwise>() &&
      !isa<arith::ConstantOp, ScanOp, MergedOp, scf::ForOp, scf::IfOp,
           scf::YieldOp>(op))
    return op->emitOpError("cannot run on a GPU");
  if (isa<MmaOp>(op) && !op->getParentOfType<RolesOp>())
    return op->emitOpError("needs roles; run tile-specialize-warps first");
  return success(llvm::all_of(op->getResults(), [&](Value result) {
    return succeeded(checkTile(op, result));
  }));
}

/// How many blocks ptxas must leave registers for; 0 lets it guess. It then
/// saves registers by putting loads off until the earlier ones have been used,
/// which does no harm only where a whole row is kept anyway.
static int64_t countResidentBlocks(KernelOp kernel) {
  constexpr int64_t kLongRow = 48, kLargeProduct = 128;
  /// Each has 128 registers, and together they hide a product's loads.
  constexpr int64_t kProductThreads = 512;
  // ptxas ignores setmaxnreg unless it knows the registers at launch.
  if (!kernel.getOps<RolesOp>().empty())
    return 1;
  int64_t blocks = 1;
  kernel.walk([&](ReduceOp reduce) {
    int64_t terms =
        getLayout(reduce.getInputs().front().getType()).countRegisters();
    if (terms > kLargeProduct)
      blocks = std::max<int64_t>(
          kProductThreads / kernel.getGrid()->getThreads(), 1);
    else if (terms > kLongRow && blocks == 1 && reduce->getParentOp() == kernel)
      blocks = 0;
  });
  return blocks;
}

static void setLaunchAttributes(LLVM::LLVMFuncOp function, KernelOp kernel,
                                int64_t sharedBytes) {
  Builder builder(function.getContext());
  GridAttr grid = kernel.getGridAttr();
  auto getDims = [&](int64_t x) {
    return builder.getDenseI32ArrayAttr({static_cast<int32_t>(x), 1, 1});
  };
  function->setAttr(kGridAttrName, builder.getAttr<GridAttr>(
                                       grid.getBlocks(), grid.getThreads(),
                                       grid.getCluster(), sharedBytes));
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    getDims(grid.getThreads()));
  if (grid.getCluster() > 1)
    function->setAttr(NVVM::NVVMDialect::getClusterDimAttrName(),
                      getDims(grid.getCluster()));
  if (int64_t blocks = countResidentBlocks(kernel))
    function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                      builder.getI32IntegerAttr(static_cast<int32_t>(blocks)));
}

static LogicalResult convert(KernelOp kernel, int64_t sharedLimit) {
  if (!kernel.getGrid())
    return kernel.emitOpError("needs a grid; run tile-distribute-work first");
  if (kernel.getBody()
          ->walk([](Operation *op) { return WalkResult(checkConvertible(op)); })
          .wasInterrupted())
    return failure();

  LLVM::LLVMFuncOp function = declareKernelFunction(
      kernel, static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  KernelConverter converter(kernel, function);
  Thread &thread = converter.thread;
  bindKernelArguments(
      thread.builder, kernel, function,
      [&](Value argument, Value scalar) { thread.set(argument, {scalar}); },
      [&](Value argument, Memory memory) {
        thread.memories[argument] = std::move(memory);
      });
  converter.lowerBlock(*kernel.getBody());
  LLVM::ReturnOp::create(thread.builder, ValueRange());
  orderUpdatedLoads(kernel, thread);
  if (thread.getSharedBytes() > sharedLimit)
    return emitError(kernel.getLoc())
           << "kernel '" << kernel.getName() << "' needs "
           << thread.getSharedBytes()
           << " bytes of shared memory, but the target has " << sharedLimit
           << "; use fewer stages or smaller tiles";

  sinkToFirstUse(function.getBody().front());
  setLaunchAttributes(function, kernel, thread.getSharedBytes());
  kernel.erase();
  return success();
}

namespace {
struct ConvertTileToNVVM
    : mlir::kgen::impl::ConvertTileToNVVMPassBase<ConvertTileToNVVM> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto kernels = llvm::to_vector(module.getOps<KernelOp>());
    if (kernels.empty())
      return;
    OpBuilder builder(kernels.front());
    LLVM::GlobalOp::create(
        builder, module.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
        /*isConstant=*/false, LLVM::Linkage::External, kSharedMemoryName,
        Attribute(), SharedType::kSwizzleLines * SharedType::kLineBytes,
        static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
    for (KernelOp kernel : kernels)
      if (failed(convert(kernel, sharedBytes)))
        return signalPassFailure();
  }
};
} // namespace
