#include "CodeGen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;

void mlir::kgen::initializeBackEnds() {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

Expected<std::unique_ptr<TargetMachine>>
mlir::kgen::createMachine(const Target &target) {
  initializeBackEnds();
  if (target.isGpu) {
    Triple triple("nvptx64-nvidia-cuda");
    std::string unused;
    return std::unique_ptr<TargetMachine>(
        TargetRegistry::lookupTarget(triple, unused)
            ->createTargetMachine(triple, target.name, "+ptx87", {}, {}, {},
                                  CodeGenOptLevel::Aggressive));
  }
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  return host->setRelocationModel(Reloc::PIC_)
      .setCodeModel(CodeModel::Small)
      .createTargetMachine();
}

std::string mlir::kgen::identifyHost() {
  auto host = cantFail(orc::JITTargetMachineBuilder::detectHost());
  std::vector<std::string> features = host.getFeatures().getFeatures();
  llvm::sort(features);
  return host.getCPU() + join(features, "");
}

void mlir::kgen::optimize(Module &module, TargetMachine &machine) {
  PipelineTuningOptions tuning;
  tuning.LoopInterleaving = false;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  // A GPU hides a load's latency only behind loads of the same thread or of
  // other warps; a CPU looks ahead by itself.
  tuning.LoopUnrolling = machine.getTargetTriple().isNVPTX();

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  PassBuilder builder(&machine, tuning);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3)
      .run(module, modules);
}

std::string mlir::kgen::generateCode(Module &module, TargetMachine &machine) {
  SmallString<0> code;
  raw_svector_ostream os(code);
  {
    legacy::PassManager passes;
    machine.addPassesToEmitFile(passes, os, nullptr,
                                machine.getTargetTriple().isNVPTX()
                                    ? CodeGenFileType::AssemblyFile
                                    : CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  return code.str().str();
}
