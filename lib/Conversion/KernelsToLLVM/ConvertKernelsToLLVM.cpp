// Upstream's conversions to the LLVM dialect, in one sweep.

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "KGen/Dialect/Tile/IR/TileAttrs.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTKERNELSTOLLVMPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// Removes what only the launch plan needs.
static void erasePlan(ModuleOp module) {
  for (auto op : llvm::make_early_inc_range(module.getOps<OperatorOp>()))
    op.erase();
  for (auto kernel : module.getOps<LLVM::LLVMFuncOp>())
    for (unsigned index : llvm::seq(kernel.getNumArguments()))
      for (StringRef name :
           {kTensorMapAttrName, tile::kViewAttrName, tile::kPixelWalkAttrName})
        kernel.removeArgAttr(index, name);
}

static RewritePatternSet collectPatterns(const LLVMTypeConverter &types) {
  RewritePatternSet patterns(&types.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  vector::populateVectorStepLoweringPatterns(patterns);
  populateVectorToLLVMConversionPatterns(types, patterns,
                                         /*reassociateFPReductions=*/true);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);
  return patterns;
}

namespace {

struct ConvertKernelsToLLVMPass
    : mlir::kgen::impl::ConvertKernelsToLLVMPassBase<ConvertKernelsToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    erasePlan(module);

    LLVMTypeConverter types(&getContext());
    types.addConversion(
        [](FloatTF32Type type) { return Float32Type::get(type.getContext()); });
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    // An NVVM op with no intrinsic becomes inline PTX.
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto ptx = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !ptx || ptx.hasIntrinsic();
    });
    if (failed(applyFullConversion(module, target, collectPatterns(types))))
      return signalPassFailure();

    SmallVector<UnrealizedConversionCastOp> casts;
    module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
    reconcileUnrealizedCasts(casts);
  }
};

} // namespace
