// Takes a module through the pipeline, and on to a program or an artifact.

#include "KGen/Compiler/Compiler.h"

#include "AcceleratorExplanation.h"
#include "AcceleratorSource.h"
#include "CodeGen.h"
#include "CpuJit.h"
#include "CudaToolkit.h"
#include "Diagnostics.h"
#include "Explanation.h"
#include "Finishing.h"
#include "KGen/Compiler/Accelerators.h"
#include "KGen/Compiler/Pipeline.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Runtime/Error.h"
#include "PlanBuilder.h"
#include "RingHeader.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::Error;
using llvm::Expected;

/// In the order of the enumerators.
constexpr StringLiteral kArtifactNames[] = {
    "kgen", "kernels", "linalg", "schedule", "tiled", "tile",
    "nvvm", "ring",    "header", "llvm",     "ptx",   "cubin"};

/// Local scope keeps attributes in place, where aliases would move them up.
static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module.print(os, OpPrintingFlags().useLocalScope());
  os << '\n';
  return text;
}

namespace {

/// One copy of a definition on its way down.
class Compilation {
public:
  Compilation(ModuleOp definition, const CompileOptions &options)
      : options(options), module(definition.clone()),
        diagnostics(definition.getContext(), options.onWarning) {
    DialectRegistry registry;
    registerDialects(registry);
    definition.getContext()->appendDialectRegistry(registry);
    program.target = options.target;
    if (options.ring) {
      module->walk([](AxisOp axis) { axis.setDynamic(false); });
      // All stages share one launch, and so one size of cluster.
      program.target.hasClusters = false;
    }
  }

  Error run(Lowering lowering) {
    if (Error error = checkCancelled())
      return error;
    PassManager passes(module->getContext());
    lowering(passes);
    return failed(passes.run(*module)) ? diagnostics.takeError()
                                       : Error::success();
  }

  /// Runs the pipeline, and keeps the schedule on the way.
  Error runPipeline(Stage last) {
    if (Error error = runStages(Stage::KGen, std::min(last, Stage::Schedule)))
      return error;
    if (auto schedule = module->lookupSymbol<ModuleOp>("schedule"))
      program.schedule = print(schedule);
    return last > Stage::Schedule ? runStages(Stage::Tiled, last)
                                  : Error::success();
  }

  /// Takes the lowered module to a plan and to LLVM IR.
  Error translate() {
    if (options.ring)
      if (Error error = formRing(/*expands=*/true))
        return error;
    FailureOr<::kgen::Plan> plan = buildPlan(*module, options.target.isGpu);
    if (failed(plan))
      return diagnostics.takeError();
    program.plan = std::move(*plan);

    if (Error error = createMachine(options.target).moveInto(machine))
      return error;
    // Translation takes alignments from this. By default an i64 gets 4 bytes
    // and is stored in halves, which ptxas gets wrong if it came from an f64.
    module.get()->setAttr(
        LLVM::LLVMDialect::getDataLayoutAttrName(),
        StringAttr::get(module->getContext(),
                        machine->createDataLayout().getStringRepresentation()));
    kernels = finish(*module, options.target, llvmContext);
    if (!kernels)
      return diagnostics.takeError();

    kernels->setTargetTriple(machine->getTargetTriple());

    return Error::success();
  }

  /// Takes LLVM IR to an object file or to PTX.
  Expected<std::string> generate() {
    if (Error error = checkCancelled())
      return error;
    if (!options.target.isGpu)
      addEntryPoints(*kernels, program.plan);
    else if (Error error = linkLibdevice(*kernels))
      return error;
    optimize(*kernels, *machine);
    return generateCode(*kernels, *machine);
  }

  /// Takes the lowered module all the way.
  Expected<Program> takeProgram() {
    if (Error error = translate())
      return error;
    if (options.forEmulator && options.target.isGpu) {
      program.format = Program::Format::Bitcode;
      llvm::raw_string_ostream os(program.code);
      llvm::WriteBitcodeToFile(*kernels, os);
    } else if (Error error = options.target.isGpu
                                 ? makeCubin()
                                 : generate().moveInto(program.code)) {
      return error;
    }
    return std::move(program);
  }

  Expected<std::string> emit(Artifact artifact) {
    // The artifacts up to NVVM are the pipeline's stages.
    static_assert(int(Artifact::NVVM) == int(Stage::Lowered));
    if (Error error = runPipeline(Stage(std::min(artifact, Artifact::NVVM))))
      return error;
    if (artifact == Artifact::Schedule)
      return program.schedule;
    if (artifact == Artifact::Ring)
      if (Error error = formRing(/*expands=*/false))
        return error;
    if (artifact <= Artifact::Ring)
      return print(*module);

    if (Error error = translate())
      return error;
    if (artifact == Artifact::LLVM)
      return llvm::to_string(*kernels);
    if (artifact == Artifact::PTX)
      return generate();
    if (Error error = makeCubin())
      return error;
    return program.code;
  }

  Expected<std::string> explain() {
    Explanation explanation(module->getContext());
    if (Error error = runStages(Stage::KGen, Stage::Kernels))
      return error;
    explanation.addStatements(*module);
    if (Error error = runStages(Stage::Linalg, Stage::Linalg))
      return error;
    explanation.addKernels(*module);
    if (Error error = runStages(Stage::Schedule, Stage::Schedule))
      return error;
    explanation.addSchedules(*module);
    if (Error error = runStages(Stage::Tiled, Stage::Lowered))
      return error;
    FailureOr<::kgen::Plan> launched = buildPlan(*module, options.target.isGpu);
    if (failed(launched))
      return diagnostics.takeError();
    if (Error error = translate())
      return error;
    // A ring comes after the kernels that have become its stages.
    if (options.ring)
      launched->launches.push_back(program.plan.launches.front());
    if (!options.target.isGpu) {
      explanation.addInstructions(*kernels);
    } else {
      if (Error error = generate().moveInto(program.ptx))
        return error;
      explanation.addInstructions(program.ptx);
    }
    return explanation.print(*launched, options.target.isGpu);
  }

  Expected<std::string> explainAccelerator() {
    AcceleratorExplanation explanation(module->getContext());
    if (Error error = runStages(Stage::KGen, Stage::Kernels))
      return error;
    explanation.addProducts(*module);
    if (Error error = runStages(Stage::Tiled, Stage::Tile))
      return error;
    return explanation.print(*module);
  }

  Expected<std::string> emitC() {
    auto target = accel::loadAccelerator(options.target.file);
    if (!target)
      return target.takeError();
    if (Error error = runPipeline(Stage::Lowered))
      return error;
    if (auto plan = buildPlan(*module, /*isGpu=*/false); succeeded(plan))
      if (auto text = printAcceleratorSource(*module, *plan, *target);
          succeeded(text))
        return std::move(*text);
    return diagnostics.takeError();
  }

private:
  Error checkCancelled() const {
    if (options.isCancelled && options.isCancelled())
      return ::kgen::badInput("the compilation was cancelled");
    return Error::success();
  }

  Error runStages(Stage first, Stage last) {
    return run([&](OpPassManager &passes) {
      buildPipeline(passes, {.target = program.target,
                             .schedule = options.schedule,
                             .first = first,
                             .last = last,
                             .overlapsLaunches = !options.ring});
    });
  }

  Error formRing(bool expands) {
    return run([&](OpPassManager &passes) {
      buildRingPipeline(passes, options.target, *options.ring);
      if (expands)
        passes.addPass(
            ring::createExpandRingPass({options.target.sharedBytes}));
    });
  }

  Error makeCubin() {
    if (Error error = generate().moveInto(program.ptx))
      return error;
    if (Error error = checkCancelled())
      return error;
    Expected<Cubin> cubin = assemble(program.ptx, options.target);
    if (!cubin)
      return cubin.takeError();
    program.format = Program::Format::Cubin;
    program.code = std::move(cubin->image);
    program.kernels = std::move(cubin->kernels);
    return Error::success();
  }

  const CompileOptions &options;
  OwningOpRef<ModuleOp> module;
  DiagnosticCollector diagnostics;
  llvm::LLVMContext llvmContext;
  std::unique_ptr<llvm::Module> kernels;
  std::unique_ptr<llvm::TargetMachine> machine;
  Program program;
};

} // namespace

CompileOptions mlir::kgen::getDefaultOptions(const ::kgen::Device &device) {
  const ::kgen::DeviceFacts &facts = device.getFacts();
  // No later GPU runs sm_90a code.
  StringRef name = facts.computeCapability == 0    ? "cpu"
                   : facts.computeCapability == 90 ? "sm_90a"
                                                   : "sm_80";
  CompileOptions options;
  options.target = *findTarget(name);
  options.target.multiprocessors = facts.processors;
  if (options.target.isGpu)
    options.target.sharedBytes = facts.sharedBytes;
  options.forEmulator = getFormat(device) == Program::Format::Bitcode;
  return options;
}

Expected<Program> mlir::kgen::compile(ModuleOp definition,
                                      const CompileOptions &options) {
  Compilation compilation(definition, options);
  if (Error error = compilation.runPipeline(Stage::Lowered))
    return error;
  return compilation.takeProgram();
}

Expected<Program> mlir::kgen::compile(ModuleOp definition, Lowering lowering,
                                      const CompileOptions &options) {
  Compilation compilation(definition, options);
  if (Error error = compilation.run(lowering))
    return error;
  return compilation.takeProgram();
}

Expected<Artifact> mlir::kgen::parseArtifact(StringRef name) {
  const auto *found = llvm::find(kArtifactNames, name);
  if (found == std::end(kArtifactNames))
    return ::kgen::badInput("cannot emit '" + name + "'; the choices are " +
                            llvm::join(ArrayRef(kArtifactNames), ", "));
  return Artifact(found - kArtifactNames);
}

Expected<std::string> mlir::kgen::emit(ModuleOp definition, Artifact artifact,
                                       const CompileOptions &options) {
  if (artifact >= Artifact::PTX && !options.target.isGpu)
    return ::kgen::badInput(
        "only a GPU target, such as sm_90a, has PTX and cubins");
  if (!options.ring &&
      (artifact == Artifact::Ring || artifact == Artifact::Header))
    return ::kgen::badInput("only a ring has ring ops and messages");
  if (!options.target.file.empty() &&
      (artifact == Artifact::Linalg || artifact == Artifact::Schedule))
    return ::kgen::badInput(
        "a custom accelerator has no Linalg and no schedule; its stages are "
        "kgen, kernels, tiled, tile, nvvm, llvm and c");
  if (artifact == Artifact::Header)
    return emitRingHeader(definition, *options.ring);
  return Compilation(definition, options).emit(artifact);
}

Expected<std::string> mlir::kgen::explain(ModuleOp definition,
                                          const CompileOptions &options) {
  Compilation compilation(definition, options);
  return options.target.file.empty() ? compilation.explain()
                                     : compilation.explainAccelerator();
}

Expected<std::string> mlir::kgen::emitC(ModuleOp definition,
                                        const CompileOptions &options) {
  if (options.target.file.empty())
    return ::kgen::badInput(
        "only a custom accelerator has C; name its file with --target");
  return Compilation(definition, options).emitC();
}
