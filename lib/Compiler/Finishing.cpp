#include "Finishing.h"

#include "KGen/Conversion/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace mlir;

/// Inline PTX such as a wgmma needs all its threads to reach the same copy of
/// it, so LLVM must not duplicate it into divergent branches.
static void markInlinePtxConvergent(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<llvm::CallInst>(&instruction);
          call && call->isInlineAsm())
        call->setConvergent();
}

std::unique_ptr<llvm::Module> mlir::kgen::finish(ModuleOp lowered,
                                                 const Target &target,
                                                 llvm::LLVMContext &context) {
  PassManager passes(lowered.getContext());
  passes.addPass(createApproximateMathPass({target.isGpu}));
  passes.addPass(createCallMathLibraryPass({target.isGpu}));
  passes.addPass(createExpandScalarsPass({target.isGpu}));
  passes.addPass(createConvertKernelsToLLVMPass());
  if (failed(passes.run(lowered)))
    return nullptr;

  registerBuiltinDialectTranslation(*lowered.getContext());
  registerLLVMDialectTranslation(*lowered.getContext());
  registerNVVMDialectTranslation(*lowered.getContext());
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(lowered, context, "kernels");
  if (module)
    markInlinePtxConvergent(*module);
  return module;
}
