#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/LaunchMemory.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Runtime/RingLayout.h"
#include "Stages.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::kgen::ring {
#define GEN_PASS_DEF_FORMRINGPASS
#include "KGen/Dialect/Ring/Transforms/Passes.h.inc"
} // namespace mlir::kgen::ring

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::ring;
using ::kgen::MessageLayout;
using ::kgen::RingInput;
using ::kgen::RingLayout;

constexpr StringLiteral kRingName = "ring";
/// So many threads fetch any small request with a few loads each.
constexpr int64_t kLeastThreads = 128;
/// What a thread should copy of a large message.
constexpr int64_t kCopiedBytesPerThread = 64;

static ::kgen::TensorSpec getSpec(StringRef name, Type type) {
  ::kgen::TensorSpec spec{
      name.str(), *getRuntimeType(getElementTypeOrSelf(type)), {}, true};
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    spec.isScalar = false;
    llvm::append_range(spec.shape, tensor.getShape());
  }
  return spec;
}

static StringAttr getInputName(Value value) {
  Operation *op = value.getDefiningOp();
  return isa<InputOp, ScalarOp>(op) ? op->getAttrOfType<StringAttr>("name")
                                    : nullptr;
}

static ::kgen::Signature getSignature(OperatorOp op) {
  ::kgen::Signature signature;
  for (Operation &inner : op.getOps()) {
    if (auto output = dyn_cast<OutputOp>(inner))
      signature.outputs.push_back(
          getSpec(output.getName(), output.getValue().getType()));
    else if (isa<InputOp, ScalarOp>(inner))
      signature.inputs.push_back(getSpec(getInputName(inner.getResult(0)),
                                         inner.getResult(0).getType()));
  }
  return signature;
}

static LogicalResult checkLaunches(OperatorOp op, SymbolTable &symbols) {
  for (Operation &inner : op.getOps())
    if (isa<AxisOp, StatementOp>(inner))
      return inner.emitError("a ring needs static sizes and lowered kernels");
  DenseSet<Operation *> seen;
  for (LaunchOp launch : op.getOps<LaunchOp>()) {
    auto kernel = symbols.lookup<LLVM::LLVMFuncOp>(launch.getKernel());
    auto grid =
        kernel ? kernel->getAttrOfType<GridAttr>(kGridAttrName) : nullptr;
    if (!grid || !kernel->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()) ||
        !seen.insert(kernel).second)
      return launch.emitError("a ring needs kernels that are lowered for a "
                              "GPU, each launched once");
    if (!kernel.getBody().hasOneBlock())
      return launch.emitError("a ring needs kernels whose launches do not "
                              "overlap; lower with overlap-launches=false");
    if (grid.getCluster() > 1)
      return launch.emitError() << "kernel '" << launch.getKernel()
                                << "' has clusters, which a ring cannot have";
  }
  return success();
}

/// Plain loops give an updated tensor memory of its own, so a last launch has
/// to make it the next message's state.
static void copyStateBack(OperatorOp op, SymbolTable &symbols) {
  for (InputOp input : op.getOps<InputOp>())
    for (OutputOp output : op.getOps<OutputOp>()) {
      if (output.getName() != input.getName() ||
          getMemory(output.getValue()) == input.getResult())
        continue;
      ImplicitLocOpBuilder builder(output.getLoc(), op);
      StringAttr copy =
          symbols.insert(createCopyKernel(builder, input.getType()));
      builder.setInsertionPointToEnd(op.getBody());
      output.getValueMutable().set(
          LaunchOp::create(builder, TypeRange{input.getType()}, copy.getValue(),
                           output.getValue(), input.getResult())
              .getResult(0));
    }
}

namespace {
class RingBuilder {
public:
  RingBuilder(OperatorOp op, RingLayout layout, SymbolTable &symbols)
      : op(op), layout(std::move(layout)), symbols(symbols),
        builder(op.getLoc(), op.getContext()),
        launches(llvm::to_vector(op.getOps<LaunchOp>())) {}

  void build();

private:
  LLVM::LLVMFuncOp getKernel(LaunchOp launch) {
    return symbols.lookup<LLVM::LLVMFuncOp>(launch.getKernel());
  }
  Value getParameter(RingInput input) {
    return parameters.at(ringInputs[static_cast<size_t>(input)]);
  }
  bool isResident(Value memory);

  void addRingInputs();
  void collectOperands();
  GridAttr chooseGrid();
  void declare();
  void setAttr(Value parameter, StringRef name, Attribute value);
  void bindFields(Value request);
  Value addTensorMap(LaunchOp launch, DictionaryAttr attributes);
  void addStage(LaunchOp launch);
  void replaceLaunches();

  OperatorOp op;
  RingLayout layout;
  SymbolTable &symbols;
  ImplicitLocOpBuilder builder;
  SmallVector<LaunchOp> launches;
  SmallVector<Value> ringInputs;
  /// Those of the one launch that is left.
  SmallVector<Value> arguments, destinations;
  LLVM::LLVMFuncOp function;
  /// What each of the operator's values is inside the function.
  DenseMap<Value, Value> parameters;
};
} // namespace

bool RingBuilder::isResident(Value memory) {
  StringAttr name = getInputName(memory);
  return name && !layout.request.find(name) && !layout.isState(name) &&
         !llvm::is_contained(ringInputs, memory);
}

void RingBuilder::addRingInputs() {
  builder.setInsertionPointToEnd(op.getBody());
  Value capacity = AxisOp::create(builder, builder.getI64Type(), "capacity",
                                  /*size=*/1, /*dynamic=*/true);
  auto add = [&](StringRef name, int64_t bytes, bool hasSlots = false) {
    SmallVector<int64_t> shape{bytes};
    SmallVector<Value> sizes{Integer(builder, bytes)};
    if (hasSlots) {
      shape.insert(shape.begin(), ShapedType::kDynamic);
      sizes.insert(sizes.begin(), capacity);
    }
    ringInputs.push_back(InputOp::create(
        builder, RankedTensorType::get(shape, builder.getI8Type()), name,
        sizes));
  };
  add("ring.control", sizeof(::kgen::RingControl));
  add("ring.requests", layout.request.getSlotBytes(), /*hasSlots=*/true);
  add("ring.replies", layout.reply.getSlotBytes(), /*hasSlots=*/true);
  add("ring.board", sizeof(::kgen::RingBoard));
  add("ring.inbox", layout.request.bytes);
  add("ring.outbox", layout.reply.bytes);
  for (StringRef name : {"ring.launch", "ring.idle", "ring.stay"})
    ringInputs.push_back(ScalarOp::create(builder, builder.getI64Type(), name));
}

void RingBuilder::collectOperands() {
  for (Operation &inner : op.getOps()) {
    if (!isa<InputOp, ScalarOp, mlir::kgen::AllocOp>(inner))
      continue;
    StringAttr name = getInputName(inner.getResult(0));
    (!name || layout.isState(name) ? destinations : arguments)
        .push_back(inner.getResult(0));
  }
}

GridAttr RingBuilder::chooseGrid() {
  int64_t blocks = 1, threads = kLeastThreads;
  for (LaunchOp launch : launches) {
    auto grid = getKernel(launch)->getAttrOfType<GridAttr>(kGridAttrName);
    blocks = std::max(blocks, grid.getBlocks());
    threads = std::max(threads, grid.getThreads());
  }
  int64_t bytes = std::max(layout.request.bytes, layout.reply.bytes);
  blocks = std::max(blocks, bytes / (threads * kCopiedBytesPerThread));
  return builder.getAttr<GridAttr>(blocks, threads, 1, 0);
}

void RingBuilder::setAttr(Value parameter, StringRef name, Attribute value) {
  function.setArgAttr(cast<BlockArgument>(parameter).getArgNumber(), name,
                      value);
}

void RingBuilder::declare() {
  builder.setInsertionPointToEnd(op->getBlock());
  function = LLVM::LLVMFuncOp::create(
      builder, kRingName,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {}));
  symbols.insert(function);
  GridAttr grid = chooseGrid();
  function->setAttr(kGridAttrName, grid);
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    builder.getDenseI32ArrayAttr(
                        {static_cast<int32_t>(grid.getThreads()), 1, 1}));
  // Or ptxas would save registers for blocks that will never come.
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    builder.getI32IntegerAttr(1));

  Block *body = function.addEntryBlock(builder);
  for (Value value : llvm::concat<Value>(arguments, destinations)) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    parameters[value] =
        body->addArgument(tensor ? builder.getType<LLVM::LLVMPointerType>(1)
                                 : getBitsType(value.getType()),
                          value.getLoc());
    if (tensor && !tensor.hasStaticShape())
      parameters[getTensorSizes(value).front()] =
          body->addArgument(builder.getI64Type(), value.getLoc());
  }
  updateType(function);
  builder.setInsertionPointToStart(body);
}

void RingBuilder::bindFields(Value request) {
  auto locate = [&](Value message, int64_t offset) -> Value {
    return builder.createOrFold<LLVM::GEPOp>(
        message.getType(), builder.getI8Type(), message,
        ValueRange{Integer(builder, offset)});
  };
  for (Value input : arguments) {
    Value &parameter = parameters[input];
    if (isResident(input))
      setAttr(parameter, kResidentAttrName, getInputName(input));
    const MessageLayout::Field *field =
        layout.request.find(getInputName(input));
    if (!field)
      continue;
    Value address = locate(request, field->offset);
    parameter =
        field->spec.isScalar
            ? LLVM::LoadOp::create(builder, parameter.getType(), address)
            : address;
  }
  Value outbox = getParameter(RingInput::Outbox);
  for (OutputOp output : op.getOps<OutputOp>())
    if (const MessageLayout::Field *field = layout.reply.find(output.getName()))
      parameters[getMemory(output.getValue())] = locate(outbox, field->offset);

  setAttr(outbox, kPrivateAttrName,
          builder.getI64IntegerAttr(layout.reply.bytes));
  for (Value memory : destinations) {
    Value parameter = parameters[memory];
    if (getInputName(memory) || !isa<BlockArgument>(parameter) ||
        parameter == outbox)
      continue;
    if (std::optional<int64_t> bytes = llvm::expectedToOptional(
            getSpec("", memory.getType()).getByteSize({})))
      setAttr(parameter, kPrivateAttrName, builder.getI64IntegerAttr(*bytes));
  }
}

Value RingBuilder::addTensorMap(LaunchOp launch, DictionaryAttr attributes) {
  NamedAttrList own(attributes);
  auto map = cast<TensorMapAttr>(own.get(kTensorMapAttrName));
  auto operands = llvm::to_vector(llvm::concat<Value>(arguments, destinations));
  unsigned operand =
      llvm::find(operands, getMemory(launch->getOperand(map.getOperand()))) -
      operands.begin();
  own.set(kTensorMapAttrName, builder.getAttr<TensorMapAttr>(
                                  operand, map.getBox(), map.getSwizzle()));

  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  all.push_back(own.getDictionary(op.getContext()));
  Value parameter = function.getBody().addArgument(
      builder.getType<LLVM::LLVMPointerType>(), launch.getLoc());
  updateType(function);
  function.setAllArgAttrs(all);
  return parameter;
}

void RingBuilder::addStage(LaunchOp launch) {
  LLVM::LLVMFuncOp kernel = getKernel(launch);
  auto grid = kernel->getAttrOfType<GridAttr>(kGridAttrName);
  SmallVector<Value> values;
  DenseSet<Value> unchanging;
  for (auto [operand, parameter] :
       llvm::zip_first(launch.getOperands(), kernel.getArguments())) {
    Value memory = getMemory(operand);
    // What is neither a tensor nor a scalar input is a constant size.
    values.push_back(
        parameters.contains(memory)
            ? parameters[memory]
            : builder.clone(*memory.getDefiningOp())->getResult(0));
    if (isResident(memory))
      unchanging.insert(parameter);
  }
  while (values.size() < kernel.getNumArguments())
    values.push_back(
        addTensorMap(launch, kernel.getArgAttrDict(values.size())));

  dropCacheHints(kernel);
  // A read-only cache would answer with an earlier message's data.
  kernel.walk([&](LLVM::LoadOp load) {
    if (!unchanging.contains(getBase(load.getAddr())))
      load.setInvariant(false);
  });
  convertToStage(kernel);
  if (grid.getBlocks() == 0)
    return;
  StageOp::create(builder, launch.getLoc(), launch.getKernel(), values,
                  grid.getBlocks(), grid.getThreads(), grid.getSharedBytes());
  BarrierOp::create(builder);
}

void RingBuilder::replaceLaunches() {
  builder.setInsertionPointToEnd(op.getBody());
  auto launch = LaunchOp::create(builder, ValueRange(destinations).getTypes(),
                                 function.getName(), arguments, destinations);
  for (OutputOp output : llvm::to_vector(op.getOps<OutputOp>())) {
    output->moveBefore(op.getBody(), op.getBody()->end());
    output.getValueMutable().set(launch.getResult(
        llvm::find(destinations, getMemory(output.getValue())) -
        destinations.begin()));
  }
  for (LaunchOp old : llvm::reverse(launches))
    old.erase();
}

void RingBuilder::build() {
  addRingInputs();
  collectOperands();
  declare();
  Value requests = ringInputs[static_cast<size_t>(RingInput::Requests)];
  Value inbox = getParameter(RingInput::Inbox);
  auto serve = ServeOp::create(
      builder, getParameter(RingInput::Requests),
      getParameter(RingInput::Replies),
      parameters.at(getTensorSizes(requests).front()),
      getParameter(RingInput::Control), getParameter(RingInput::Board),
      getParameter(RingInput::Launch), getParameter(RingInput::IdleTime),
      getParameter(RingInput::StayTime), inbox, layout.request.bytes);
  LLVM::ReturnOp::create(builder, ValueRange());

  Block *body = builder.createBlock(&serve.getBodyRegion(), {}, inbox.getType(),
                                    op.getLoc());
  bindFields(body->getArgument(0));
  for (LaunchOp launch : launches)
    addStage(launch);
  ReplyOp::create(builder, getParameter(RingInput::Outbox), layout.reply.bytes);
  replaceLaunches();
}

namespace {
struct FormRing : ring::impl::FormRingPassBase<FormRing> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (failed(checkLaunches(op, symbols)) || failed(form(op, symbols)))
        return signalPassFailure();
  }

  LogicalResult form(OperatorOp op, SymbolTable &symbols) {
    auto layout = RingLayout::create(getSignature(op), *resident);
    if (!layout)
      return emitError(op.getLoc(), llvm::toString(layout.takeError()));
    copyStateBack(op, symbols);
    RingBuilder(op, std::move(*layout), symbols).build();
    return success();
  }
};
} // namespace
