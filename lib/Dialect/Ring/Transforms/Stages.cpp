#include "Stages.h"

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
  updateType(kernel);
  virtualize(kernel, grid);
  invalidateMBarriers(kernel, grid);
}
