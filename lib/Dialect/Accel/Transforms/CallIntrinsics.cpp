// The calling convention of the intrinsics, which docs/accelerators.md
// promises.

#include "Emitter.h"
#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::kgen::accel {
#define GEN_PASS_DEF_CALLINTRINSICSPASS
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"
} // namespace mlir::kgen::accel

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

static int64_t getElementBytes(Value memory) {
  return llvm::divideCeilSigned(
      getElementTypeOrSelf(memory).getIntOrFloatBitWidth(), 8);
}

static int64_t getRowBytes(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getDimSize(1) *
         getElementBytes(buffer);
}

namespace {
class KernelConverter {
public:
  KernelConverter(const Accelerator &target, KernelOp kernel)
      : target(target), prototypes(target.getPrototypes()), kernel(kernel),
        emit(kernel) {}

  LogicalResult run();

private:
  /// A value for each parameter that the intrinsic may have, by its name.
  using Arguments = llvm::SmallDenseMap<StringRef, Value, 8>;

  LLVM::LLVMFuncOp declare(const Prototype &prototype);
  LogicalResult call(StringRef intrinsic, const Arguments &arguments);
  LogicalResult announceTensors(StringRef intrinsic);
  Value getHostAddress(Value tensor, Value offset);
  Value getChipAddress(Value buffer, Value at);

  LogicalResult convertTransfer(auto op, Direction direction);
  LogicalResult convert(accel::LoadOp op) {
    return convertTransfer(op, Direction::Load);
  }
  LogicalResult convert(StoreOp op) {
    return convertTransfer(op, Direction::Store);
  }
  LogicalResult convert(ClearOp op);
  LogicalResult convert(MmaOp op);
  LogicalResult convert(HostCopyOp op);
  LogicalResult convertAny(Operation *op);

  const Accelerator &target;
  std::vector<Prototype> prototypes;
  KernelOp kernel;
  Emitter emit;
  llvm::MapVector<Value, Value> pointers;
};
} // namespace

LLVM::LLVMFuncOp KernelConverter::declare(const Prototype &prototype) {
  auto module = kernel->getParentOfType<ModuleOp>();
  if (auto known = module.lookupSymbol<LLVM::LLVMFuncOp>(prototype.name))
    return known;
  SmallVector<Type> types(prototype.parameters.size(), emit.getI64Type());
  size_t pointer = llvm::find(prototype.parameters, Prototype::kPointer) -
                   prototype.parameters.begin();
  if (pointer < types.size())
    types[pointer] = emit.getType<LLVM::LLVMPointerType>();
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      builder, module.getLoc(), prototype.name,
      LLVM::LLVMFunctionType::get(emit.getType<LLVM::LLVMVoidType>(), types));
  if (pointer < types.size() && !prototype.writesHost)
    function.setArgAttr(pointer, LLVM::LLVMDialect::getReadonlyAttrName(),
                        emit.getUnitAttr());
  return function;
}

LogicalResult KernelConverter::call(StringRef intrinsic,
                                    const Arguments &arguments) {
  auto prototype = llvm::find_if(prototypes, [&](const Prototype &each) {
    return each.name == intrinsic;
  });
  SmallVector<Value> values;
  if (prototype != prototypes.end())
    for (StringRef parameter : prototype->parameters)
      values.push_back(arguments.lookup(parameter));
  if (values.empty() || llvm::is_contained(values, Value()))
    return emit.emitError("the target has no intrinsic '" + intrinsic +
                          "' of this kind");
  LLVM::CallOp::create(emit, declare(*prototype), values);
  return success();
}

LogicalResult KernelConverter::announceTensors(StringRef intrinsic) {
  return success(intrinsic.empty() || llvm::all_of(pointers, [&](auto entry) {
                   auto [tensor, pointer] = entry;
                   Value bytes = emit.constant(
                       cast<MemRefType>(tensor.getType()).getNumElements() *
                       getElementBytes(tensor));
                   return succeeded(
                       call(intrinsic, {{"host", pointer}, {"bytes", bytes}}));
                 }));
}

Value KernelConverter::getHostAddress(Value tensor, Value offset) {
  Value pointer = pointers.lookup(tensor);
  return emit.createOrFold<LLVM::GEPOp>(
      pointer.getType(), getBitsType(getElementTypeOrSelf(tensor)), pointer,
      ValueRange{offset});
}

Value KernelConverter::getChipAddress(Value buffer, Value at) {
  auto address = int64_t(buffer.getDefiningOp<BufferOp>().getAddress());
  return emit.advance(emit.constant(address), at, getElementBytes(buffer));
}

LogicalResult KernelConverter::convertTransfer(auto op, Direction direction) {
  ArrayRef<DmaIntrinsic> dmas = target.getDmas(direction);
  const auto *dma = llvm::find_if(dmas, [&](const DmaIntrinsic &each) {
    return op.getIntrinsic() == each.name;
  });
  if (dma == dmas.end())
    return op.emitOpError("names none of the target's intrinsics; run "
                          "accel-legalize-transfers first");
  // A call counts rows and columns as they lie on the host.
  unsigned rows = dma->transposes, columns = !dma->transposes;
  int64_t element = getElementBytes(op.getTensor());
  int64_t width = dma->type ? 1 : element;
  return call(
      dma->name,
      {{"chip", getChipAddress(op.getBuffer(), op.getAt())},
       {"chip_stride", emit.constant(getRowBytes(op.getBuffer()))},
       {"host", getHostAddress(op.getTensor(), op.getOffset())},
       {"host_stride", emit.constant(op.getStrides()[rows] * element)},
       {"rows", emit.constant(op.getExtents()[rows])},
       {"columns", emit.constant(op.getExtents()[columns] * width)},
       {"valid_rows", emit.constant(op.getValid()[rows])},
       {"valid_columns", emit.constant(op.getValid()[columns] * width)}});
}

LogicalResult KernelConverter::convert(ClearOp op) {
  int64_t bytes = int64_t(op.getRows()) * getRowBytes(op.getBuffer());
  return call(op.getIntrinsic(),
              {{"chip", getChipAddress(op.getBuffer(), op.getAt())},
               {"bytes", emit.constant(bytes)}});
}

LogicalResult KernelConverter::convert(MmaOp op) {
  Value flag = op.getAccumulate();
  if (flag)
    flag = emit.createOrFold<arith::ExtUIOp>(emit.getI64Type(), flag);
  return call(op.getIntrinsic(),
              {{"c", getChipAddress(op.getC(), op.getCAt())},
               {"a", getChipAddress(op.getA(), op.getAAt())},
               {"b", getChipAddress(op.getB(), op.getBAt())},
               {"c_stride", emit.constant(getRowBytes(op.getC()))},
               {"a_stride", emit.constant(getRowBytes(op.getA()))},
               {"b_stride", emit.constant(getRowBytes(op.getB()))},
               {"accumulate", flag}});
}

LogicalResult KernelConverter::convert(HostCopyOp op) {
  Type bits = getBitsType(getElementTypeOrSelf(op.getSource()));
  auto write = [&](ArrayRef<int64_t> extents,
                   function_ref<Value(ValueRange)> getElement) {
    emit.repeat("i", extents[0], 1, [&](Value row) {
      emit.repeat("j", extents[1], 1, [&](Value column) {
        Value element = getElement({row, column});
        Value to =
            emit.advance(op.getTo(), {row, column}, op.getDestinationStrides());
        LLVM::StoreOp::create(emit, element,
                              getHostAddress(op.getDestination(), to));
      });
    });
  };
  if (op.getValid() != op.getExtents())
    write(op.getExtents(), [&](ValueRange) -> Value {
      return arith::ConstantIntOp::create(emit, bits, 0);
    });
  if (!llvm::is_contained(op.getValid(), 0))
    write(op.getValid(), [&](ValueRange position) -> Value {
      Value from = emit.advance(op.getFrom(), position, op.getSourceStrides());
      return LLVM::LoadOp::create(emit, bits,
                                  getHostAddress(op.getSource(), from));
    });
  return success();
}

LogicalResult KernelConverter::convertAny(Operation *op) {
  if (!isa<AccelDialect>(op->getDialect()) || isa<BufferOp>(op))
    return success();
  for (Value operand : op->getOperands())
    if (auto type = dyn_cast<MemRefType>(operand.getType());
        type && (type.getMemorySpace() ? !operand.getDefiningOp<BufferOp>()
                                       : !pointers.contains(operand)))
      return op->emitOpError("needs the kernel's tensors and accel.buffers");
  emit.setInsertionPoint(op);
  emit.setLoc(op->getLoc());
  LogicalResult result =
      TypeSwitch<Operation *, LogicalResult>(op)
          .Case<accel::LoadOp, StoreOp, ClearOp, MmaOp, HostCopyOp>(
              [&](auto known) { return convert(known); })
          .Default([](Operation *other) {
            return other->emitOpError("must be tiled first");
          });
  op->erase();
  return result;
}

LogicalResult KernelConverter::run() {
  Type i32 = emit.getI32Type();
  LLVM::LLVMFuncOp function = declareKernelFunction(kernel, 0, {i32, i32});
  Block &entry = function.front();
  describe(entry.getArguments().drop_back().back(), "block");
  describe(entry.getArguments().back(), "blocks");
  emit.setInsertionPointToStart(&entry);
  bindKernelArguments(
      emit, kernel, function,
      [](Value argument, Value scalar) { argument.replaceAllUsesWith(scalar); },
      [&](Value argument, const Memory &memory) {
        pointers[argument] = memory.pointer;
        describe(memory.pointer, getDescription(argument).name,
                 getElementTypeOrSelf(argument));
      });
  if (failed(announceTensors(target.map)))
    return failure();
  entry.getOperations().splice(entry.end(), kernel.getBody()->getOperations());
  if (failed(announceTensors(target.unmap)))
    return failure();
  LLVM::ReturnOp::create(emit, ValueRange());
  auto visit = [&](Operation *op) -> WalkResult { return convertAny(op); };
  if (function.walk(visit).wasInterrupted())
    return failure();
  kernel.erase();
  return success();
}

static bool isForAccelerator(KernelOp kernel) {
  return kernel.getGridAttr() &&
         kernel
             .walk([](Operation *op) {
               return isa_and_present<AccelDialect>(op->getDialect())
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

namespace {
struct CallIntrinsicsPass
    : accel::impl::CallIntrinsicsPassBase<CallIntrinsicsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Accelerator> loaded = loadTarget(module, target);
    if (failed(loaded))
      return signalPassFailure();
    for (auto kernel : llvm::make_early_inc_range(module.getOps<KernelOp>()))
      if (isForAccelerator(kernel) &&
          failed(KernelConverter(*loaded, kernel).run()))
        return signalPassFailure();
    (void)applyPatternsGreedily(module, FrozenRewritePatternSet());
  }
};
} // namespace
