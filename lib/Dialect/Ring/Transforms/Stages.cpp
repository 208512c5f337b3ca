#include "Stages.h"

#include "KGen/Conversion/Bits.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;

void ring::updateType(LLVM::LLVMFuncOp function) {
  function.setFunctionType(LLVM::LLVMFunctionType::get(
      function.getFunctionType().getReturnType(),
      llvm::to_vector(function.getBody().getArgumentTypes())));
}

Value ring::getBase(Value address) {
  while (auto offset = address.getDefiningOp<LLVM::GEPOp>())
    address = offset.getBase();
  return address;
}

LLVM::LLVMFuncOp ring::createCopyKernel(ImplicitLocOpBuilder &builder,
                                        RankedTensorType type) {
  constexpr int64_t kThreads = 128;
  Type pointer = builder.getType<LLVM::LLVMPointerType>(1);
  auto kernel = LLVM::LLVMFuncOp::create(
      builder, "copy",
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer}));
  int64_t blocks = llvm::divideCeilSigned(type.getNumElements(), kThreads);
  kernel->setAttr(kGridAttrName,
                  builder.getAttr<GridAttr>(blocks, kThreads, 1, 0));

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(kernel.addEntryBlock(builder));
  describe(kernel.getArgument(0), "from", type.getElementType());
  describe(kernel.getArgument(1), "to", type.getElementType());
  Integer block(builder,
                NVVM::BlockIdXOp::create(builder, builder.getI32Type()));
  Integer thread(builder,
                 NVVM::ThreadIdXOp::create(builder, builder.getI32Type()));
  // The threads past the end copy the last element again.
  Value index =
      (block.to(64) * kThreads + thread.to(64)).min(type.getNumElements() - 1);
  Type bits = getBitsType(type.getElementType());
  auto locate = [&](unsigned tensor) -> Value {
    return LLVM::GEPOp::create(builder, pointer, bits,
                               kernel.getArgument(tensor), index);
  };
  Value element = LLVM::LoadOp::create(builder, bits, locate(0));
  LLVM::StoreOp::create(builder, element, locate(1));
  LLVM::ReturnOp::create(builder, ValueRange());
  return kernel;
}

void ring::dropCacheHints(LLVM::LLVMFuncOp kernel) {
  kernel.walk([](LLVM::InlineAsmOp hinted) {
    if (!hinted.getAsmString().starts_with("ld.global.nc"))
      return;
    ImplicitLocOpBuilder builder(hinted.getLoc(), hinted);
    auto type = cast<LLVM::LLVMStructType>(hinted.getRes().getType());
    auto vector =
        VectorType::get(std::ssize(type.getBody()), type.getBody().front());
    auto load = LLVM::LoadOp::create(builder, vector, hinted.getOperand(0));
    load.setInvariant(true);
    Value fields = LLVM::PoisonOp::create(builder, type);
    for (int64_t lane : llvm::seq(vector.getNumElements()))
      fields = LLVM::InsertValueOp::create(
          builder, fields,
          LLVM::ExtractElementOp::create(builder, load, Integer(builder, lane)),
          lane);
    hinted.getRes().replaceAllUsesWith(fields);
    hinted.erase();
  });
}

static void syncStage(ImplicitLocOpBuilder &builder, GridAttr grid) {
  NVVM::BarrierOp::create(builder, TypeRange(), Integer(builder, 0, 32),
                          Integer(builder, grid.getThreads(), 32),
                          /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
}

/// Replaces what speaks of the real grid, or of the whole block.
static void virtualize(LLVM::LLVMFuncOp function, GridAttr grid) {
  function.walk([&](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (isa<NVVM::BlockIdXOp>(op))
      op->getResult(0).replaceAllUsesWith(function.getArgument(0));
    else if (isa<NVVM::GridDimXOp>(op))
      op->getResult(0).replaceAllUsesWith(
          Integer(builder, grid.getBlocks(), 32));
    else if (isa<NVVM::Barrier0Op>(op))
      syncStage(builder, grid);
    // The next stage needs its registers back, so none are traded.
    else if (!isa<NVVM::SetMaxRegisterOp>(op))
      return;
    op->erase();
  });
}

/// Memory that holds an mbarrier may not be used for anything else, or be
/// initialised again. So the code that set them up is repeated to end them.
static void invalidateMBarriers(LLVM::LLVMFuncOp function, GridAttr grid) {
  Block &body = function.getBody().front();
  SetVector<Operation *> setUps;
  function.walk([&](NVVM::MBarrierInitOp init) {
    setUps.insert(body.findAncestorOpInBlock(*init));
  });
  if (setUps.empty())
    return;
  ImplicitLocOpBuilder builder(function.getLoc(), body.getTerminator());
  syncStage(builder, grid);
  for (Operation *setUp : setUps)
    builder.clone(*setUp)->walk([](NVVM::MBarrierInitOp init) {
      OpBuilder here(init);
      NVVM::MBarrierInvalOp::create(here, init.getLoc(), init.getAddr());
      init.erase();
    });
}

/// TMA does not see ordinary writes without a fence, nor they its own, and no
/// launch stands between them any more.
static void fenceTensorCopies(LLVM::LLVMFuncOp function) {
  Block &body = function.getBody().front();
  for (Operation *place : {&body.front(), body.getTerminator()}) {
    OpBuilder builder(place);
    NVVM::FenceProxyOp::create(builder, function.getLoc(),
                               NVVM::ProxyKind::async, NVVM::SharedSpaceAttr());
  }
}

void ring::convertToStage(LLVM::LLVMFuncOp kernel) {
  auto grid = kernel->getAttrOfType<GridAttr>(kGridAttrName);
  if (llvm::any_of(llvm::seq(kernel.getNumArguments()), [&](unsigned index) {
        return kernel.getArgAttr(index, kTensorMapAttrName) != nullptr;
      }))
    fenceTensorCopies(kernel);
  kernel.removeArgAttrsAttr();
  kernel->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  kernel.setLinkage(LLVM::Linkage::Internal);
  kernel.setAlwaysInline(true);
  kernel.getBody().insertArgument(0U, IntegerType::get(kernel.getContext(), 32),
                                  kernel.getLoc());
  describe(kernel.getArgument(0), "block");
  updateType(kernel);
  virtualize(kernel, grid);
  invalidateMBarriers(kernel, grid);
}
