// Takes a definition down the plain road, names what it finds there, and prints
// it. The kernels are those of the naive baseline, and of its ring.

#include "../Diagnostics.h"
#include "../PlanBuilder.h"
#include "../RingHeader.h"
#include "CudaLauncher.h"
#include "KGen/Compiler/Export.h"
#include "KGen/Compiler/Pipeline.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Conversion/Names.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/LaunchMemory.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "KGen/Target/C/Printer.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::Error;
using llvm::Expected;

constexpr StringLiteral kSyncGridName = "kgen_sync_grid";
constexpr StringLiteral kSyncGrid = R"(
static __device__ void kgen_sync_grid() { cooperative_groups::this_grid().sync(); }
)";

static StringRef getName(Value memory) {
  if (auto own = memory.getDefiningOp()->getAttrOfType<StringAttr>("name"))
    return own.getValue();
  StringRef name = getDescription(memory).name;
  return name.empty() ? "temporary" : name;
}

/// A ring's own inputs, whose names start with "ring.", are bare bytes.
static void describeParameter(BlockArgument parameter, Value operand) {
  Value memory = getMemory(operand);

  StringRef name = getName(memory);
  bool isOfRing = name.consume_front("ring.");
  describe(parameter, name, isOfRing ? Type() : getElementTypeOrSelf(memory));
}

/// Lets the printer see that indices are not negative, and cannot overflow.
static void boundSpecialRegisters(ModuleOp module) {
  int64_t threads = 0;
  for (auto kernel : module.getOps<LLVM::LLVMFuncOp>())
    if (auto grid = kernel->getAttrOfType<GridAttr>(kGridAttrName))
      threads = std::max(threads, grid.getThreads());
  module.walk([&](Operation *op) {
    if (isa<NVVM::ThreadIdXOp, NVVM::BlockIdXOp, NVVM::GridDimXOp>(op))
      op->setAttr("range",
                  LLVM::ConstantRangeAttr::get(
                      op->getContext(), 32, isa<NVVM::GridDimXOp>(op) ? 1 : 0,
                      isa<NVVM::ThreadIdXOp>(op) ? threads : INT32_MAX));
  });
}

/// With all that its loop does not need gone, a kernel is easier to read.
static LogicalResult cleanUp(ModuleOp module) {
  boundSpecialRegisters(module);
  PassManager passes(module.getContext());
  OpPassManager &functions = passes.nest<LLVM::LLVMFuncOp>();
  functions.addPass(arith::createArithIntRangeOpts());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  return passes.run(module);
}

namespace {
class CudaExport {
public:
  CudaExport(ModuleOp definition, const CompileOptions &options)
      : definition(definition), options(options), module(definition.clone()),
        op(*module->getOps<OperatorOp>().begin()),
        diagnostics(definition.getContext(), options.onWarning) {
    DialectRegistry registry;
    registerDialects(registry);
    definition.getContext()->appendDialectRegistry(registry);
    program.context = definition.getContext();
    program.prefix =
        options.ring ? getRingPrefix(op.getName()) : c::getPrefix(op.getName());
  }

  Expected<std::string> print();

private:
  LLVM::LLVMFuncOp getKernel(StringRef name) {
    return module->lookupSymbol<LLVM::LLVMFuncOp>(name);
  }
  LogicalResult run(Lowering lowering);
  LogicalResult lower();
  void nameKernel(LaunchOp launch, const Twine &name);
  LogicalResult formRing();
  void useCooperativeGroups();
  void trimParameters(::kgen::Launch &launch);
  FailureOr<std::string> printKernels();
  Expected<std::string> printRingHost();

  ModuleOp definition;
  const CompileOptions &options;
  OwningOpRef<ModuleOp> module;
  OperatorOp op;
  DiagnosticCollector diagnostics;
  CudaProgram program;
};
} // namespace

LogicalResult CudaExport::run(Lowering lowering) {
  PassManager passes(module->getContext());
  lowering(passes);
  return passes.run(*module);
}

/// Also names its parameters. A dynamic size is a ring's capacity.
void CudaExport::nameKernel(LaunchOp launch, const Twine &name) {
  LLVM::LLVMFuncOp kernel = getKernel(launch.getKernel());
  kernel.setName(program.names.claim(name.str()));
  kernel.setLinkage(LLVM::Linkage::Internal);
  launch.setKernel(kernel.getName());
  const BlockArgument *parameter = kernel.getArguments().begin();
  for (Value operand : launch.getOperands()) {
    describeParameter(*parameter++, operand);
    auto tensor = dyn_cast<RankedTensorType>(operand.getType());
    if (tensor && !tensor.hasStaticShape())
      describe(*parameter++, "capacity");
  }
}

LogicalResult CudaExport::lower() {
  op.walk([](AxisOp axis) { axis.setDynamic(false); });
  if (failed(run([](OpPassManager &passes) {
        passes.addPass(createSpecialize());
        passes.addPass(createIsolateReductions());
        passes.addPass(createCSEPass());
        passes.addPass(createChoosePrecision());
        passes.addPass(createConvertKGenToLoops({.gpu = true}));
      })) ||
      failed(cleanUp(*module)))
    return failure();
  // No kernel may have one of the public names.
  StringRef lead =
      program.prefix.starts_with("compute") ? "kernel_" : "compute_";
  for (LaunchOp launch : op.getOps<LaunchOp>()) {
    Value memory = getMemory(launch.getDestinations().front());

    nameKernel(launch, lead + getName(memory));
  }
  return success(!options.ring || succeeded(formRing()));
}

/// The barriers between stages need nothing that CUDA's own cannot do.
void CudaExport::useCooperativeGroups() {
  LLVM::LLVMFuncOp sync;
  module->walk([&](ring::BarrierOp barrier) {
    if (ring::getGrid(barrier).getBlocks() == 1)
      return;
    ImplicitLocOpBuilder builder(barrier.getLoc(), op);
    if (!sync)
      sync = LLVM::LLVMFuncOp::create(
          builder, kSyncGridName,
          LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                      {}));
    builder.setInsertionPoint(barrier);
    LLVM::CallOp::create(builder, sync, ValueRange());
    barrier.erase();
  });
}

LogicalResult CudaExport::formRing() {
  if (failed(run([&](OpPassManager &passes) {
        buildRingPipeline(passes, options.target, *options.ring);
      })))
    return failure();
  nameKernel(*op.getOps<LaunchOp>().begin(), "serve_messages");
  useCooperativeGroups();
  if (failed(run([&](OpPassManager &passes) {
        passes.addPass(
            ring::createExpandRingPass({options.target.sharedBytes}));
      })))
    return failure();
  return cleanUp(*module);
}

/// Drops those that the kernel ignores, and names the workspace as it does.
void CudaExport::trimParameters(::kgen::Launch &launch) {
  LLVM::LLVMFuncOp kernel = getKernel(launch.kernel);
  for (unsigned index : llvm::reverse(llvm::seq(kernel.getNumArguments()))) {
    BlockArgument parameter = kernel.getArgument(index);
    const auto *operand =
        std::get_if<::kgen::Operand>(&launch.parameters[index]);
    if (operand && operand->kind == ::kgen::Operand::Kind::Workspace)
      program.plan.workspace[operand->index].name =
          getDescription(parameter).name;
    if (!parameter.use_empty())
      continue;
    kernel.getBody().eraseArgument(index);
    launch.parameters.erase(launch.parameters.begin() + index);
  }
  kernel.removeArgAttrsAttr();
  kernel.setFunctionType(LLVM::LLVMFunctionType::get(
      kernel.getFunctionType().getReturnType(),
      llvm::to_vector(kernel.getBody().getArgumentTypes())));
}

FailureOr<std::string> CudaExport::printKernels() {
  std::string text;
  auto add = [&](auto symbol) {
    FailureOr<std::string> part = c::print(symbol, program.unit);
    text += "\n" + part.value_or("");
    return succeeded(part);
  };
  if (LLVM::LLVMFuncOp sync = getKernel(kSyncGridName)) {
    program.unit.include("cooperative_groups.h");
    text += kSyncGrid;
  }
  if (!llvm::all_of(module->getOps<LLVM::GlobalOp>(), add))
    return failure();
  for (auto function : module->getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal() && !add(function))
      return failure();
  return text;
}

Expected<std::string> CudaExport::printRingHost() {
  ResolvedSizes sizes = llvm::cantFail(resolveSizes(definition));
  auto layout = ::kgen::RingLayout::create(sizes.signature, *options.ring);
  if (!layout)
    return layout.takeError();
  // The compiler has counted on a block for each multiprocessor.
  int64_t least = std::min(program.plan.launches.front().grid.blocks,
                           options.target.multiprocessors);
  return "\n" + printRingHeader(sizes.name, *layout) +
         printRingLauncher(program, *layout, least);
}

Expected<std::string> CudaExport::print() {
  FailureOr<::kgen::Plan> plan;
  if (failed(lower()) || failed(plan = buildPlan(*module, /*isGpu=*/true)))
    return diagnostics.takeError();
  program.plan = std::move(*plan);
  SmallVector<int64_t> axes(program.plan.signature.dynamicAxes.size());
  if (Error error = ::kgen::getWorkspaceBytes(program.plan, axes).takeError())
    return error;
  for (::kgen::Launch &launch : program.plan.launches)
    trimParameters(launch);

  FailureOr<std::string> kernels = printKernels();
  if (failed(kernels))
    return diagnostics.takeError();
  Expected<std::string> host =
      options.ring ? printRingHost() : printLauncher(program);
  if (!host)
    return host.takeError();
  program.unit.include("cuda_runtime.h");
  return c::comment(op.getName().str() + ", as " +
                    (options.ring ? "a ring of " : "") +
                    "plain loops. Generated by KGen.") +
         "\n\n" + program.unit.getPreamble() + *kernels + *host;
}

Expected<std::string> mlir::kgen::exportCuda(ModuleOp definition,
                                             const CompileOptions &options) {
  if (!options.target.isGpu)
    return ::kgen::badInput("CUDA is for a GPU target, such as sm_90a");
  return CudaExport(definition, options).print();
}
