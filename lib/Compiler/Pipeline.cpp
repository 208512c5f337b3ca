// The whole lowering, top to bottom.

#include "KGen/Compiler/Pipeline.h"

#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "KGen/Schedule/Passes.h"
#include "KGen/Target/Accelerator.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::kgen;

static void addCleanup(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addLinalgStage(OpPassManager &passes) {
  passes.addPass(createConvertKGenToLinalgPass());
  passes.addPass(createApplyViewsPass());
  passes.addPass(createExpandZeroPointsPass());
  OpPassManager &kernels = passes.nest<KernelOp>();
  // The algebra needs one op a generic, and equal values to be one value.
  kernels.addPass(createCSEPass());
  kernels.addPass(createFlattenRowsPass());
  kernels.addPass(createPackRowsPass());
  kernels.addPass(createSplitIndicesPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(createLiftScalesPass());
  kernels.addPass(createRewriteOnlinePass());
  kernels.addPass(createCSEPass());
  kernels.addPass(createFormContractionsPass());
  passes.addPass(createPrepareMasksPass());
  passes.addNestedPass<KernelOp>(createFuseElementwisePass());
  passes.addNestedPass<KernelOp>(createCSEPass());
}

static void addTileStage(OpPassManager &passes, const Target &target) {
  passes.addPass(createShiftLastTilesPass());
  passes.addPass(createBoundSizesPass());
  passes.addPass(createConvertLinalgToTilePass());
  OpPassManager &kernels = passes.nest<KernelOp>();
  // Ranges are known once blocks have numbers and loops their final bounds.
  kernels.addPass(tile::createDistributeWorkPass());
  kernels.addPass(createCSEPass());
  kernels.addPass(tile::createTightenLoopsPass());
  addCleanup(kernels);
  // Masks that fold away here leave bare loads, which TMA can make.
  kernels.addPass(arith::createArithIntRangeOpts());
  kernels.addPass(tile::createProveBoundsPass());
  addCleanup(kernels);
  if (!target.isGpu) {
    kernels.addPass(tile::createDeferReductionsPass());
    return;
  }
  kernels.addPass(tile::createPromoteSumsPass());
  kernels.addPass(tile::createAssignLayoutsPass());
  kernels.addPass(tile::createDeferReductionsPass());
  kernels.addPass(tile::createStageOperandsPass());
  kernels.addPass(tile::createMultiplyInWarpsPass());
  kernels.addPass(
      tile::createSpecializeWarpsPass({target.sharedBytes, !target.hasWgmma}));
  if (target.hasWgmma)
    kernels.addPass(tile::createOverlapProductsPass());
  kernels.addPass(tile::createSkipMasksPass());
  addCleanup(kernels);
  kernels.addPass(tile::createOverlapPromotionPass());
  // Last, since the passes above reason about i64 indices.
  kernels.addPass(tile::createNarrowIntegersPass());
  addCleanup(kernels);
}

static void addStage(OpPassManager &passes, Stage stage,
                     const PipelineOptions &options) {
  const Target &target = options.target;
  switch (stage) {
  case Stage::KGen:
    passes.addPass(createSpecialize());
    passes.addPass(createFoldBroadcastsPass());
    return passes.addPass(createChoosePrecision());
  case Stage::Kernels:
    // A scatter may need a sort, whose own scatters need nothing more.
    passes.addPass(createExpandScattersPass());
    passes.addPass(createExpandSortsPass());
    passes.addPass(createPrepareRecurrencesPass());
    passes.addPass(createOutlineReductionsPass());
    passes.addPass(createFormScansPass());
    passes.addPass(createCSEPass());
    passes.addPass(createFormKernelsPass());
    // A core's registers hold no whole row.
    if (target.isGpu) {
      passes.addPass(createFuseStatisticsPass());
      passes.addPass(createFuseColumnsPass());
    }
    return;
  case Stage::Linalg:
    return addLinalgStage(passes);
  case Stage::Schedule:
    return passes.addPass(
        createChooseSchedulePass({target.name.str(), target.multiprocessors,
                                  options.schedule, target.hasClusters}));
  case Stage::Tiled:
    passes.addPass(createApplySchedulePass({target.name.str()}));
    // Only the tiles show which work item reads which elements.
    return passes.addPass(
        createUpdateInPlacePass({target.name.str(), target.multiprocessors}));
  case Stage::Tile:
    return addTileStage(passes, target);
  case Stage::Lowered:
    passes.addPass(target.isGpu
                       ? createConvertTileToNVVMPass({target.sharedBytes})
                       : createConvertTileToVectorPass());
    // Only the recurrences that no scan can carry are still statements.
    passes.addPass(createConvertKGenToLoops({.gpu = target.isGpu}));
    if (options.overlapsLaunches && target.computeCapability >= 90)
      passes.addPass(createOverlapLaunchesPass());
    return;
  }
}

/// A custom accelerator takes the products, and the host the rest.
static void addAcceleratorStage(OpPassManager &passes, Stage stage,
                                const PipelineOptions &options) {
  const std::string &file = options.target.file;
  switch (stage) {
  case Stage::KGen:
    passes.addPass(accel::createFixAxesPass());
    return addStage(passes, stage, options);
  case Stage::Kernels:
    passes.addPass(accel::createExposeProductsPass());
    passes.addPass(accel::createFormProductsPass({file}));
    return passes.addPass(createCSEPass());
  case Stage::Linalg:
  case Stage::Schedule:
    return;
  case Stage::Tiled:
    passes.addPass(accel::createTileProductsPass({file}));
    return passes.addPass(createCSEPass());
  case Stage::Tile:
    passes.addPass(accel::createLegalizeTransfersPass({file}));
    return passes.addPass(createCSEPass());
  case Stage::Lowered:
    passes.addPass(accel::createCallIntrinsicsPass({file}));
    addCleanup(passes.nest<LLVM::LLVMFuncOp>());
    passes.addPass(createIsolateReductions());
    return passes.addPass(createConvertKGenToLoops({.gpu = false}));
  }
}

void mlir::kgen::buildPipeline(OpPassManager &passes,
                               const PipelineOptions &options) {
  for (Stage stage :
       llvm::enum_seq_inclusive(options.first, options.last,
                                llvm::force_iteration_on_noniterable_enum))
    (options.target.file.empty() ? addStage
                                 : addAcceleratorStage)(passes, stage, options);
}

void mlir::kgen::buildRingPipeline(OpPassManager &passes, const Target &target,
                                   ArrayRef<std::string> resident) {
  passes.addPass(ring::createFormRingPass({llvm::to_vector(resident)}));
  passes.addPass(
      ring::createKeepOnChipPass({target.sharedBytes, target.multiprocessors}));
}

namespace {
struct Flags : PassPipelineOptions<Flags> {
  Option<std::string> target{
      *this, "target", llvm::cl::init("sm_90a"),
      llvm::cl::desc("The name of the target, or its file")};
  Option<bool> overlapsLaunches{
      *this, "overlap-launches", llvm::cl::init(true),
      llvm::cl::desc("Lets kernels start early; false for those of a ring")};
  Option<Stage> last{
      *this, "to", llvm::cl::init(Stage::Lowered),
      llvm::cl::desc("The last stage to run"),
      llvm::cl::values(clEnumValN(Stage::KGen, "kgen", "Specialised"),
                       clEnumValN(Stage::Kernels, "kernels", "Kernels formed"),
                       clEnumValN(Stage::Linalg, "linalg", "Linalg"),
                       clEnumValN(Stage::Schedule, "schedule", "Scheduled"),
                       clEnumValN(Stage::Tiled, "tiled", "Tiled Linalg"),
                       clEnumValN(Stage::Tile, "tile", "The tile dialect"),
                       clEnumValN(Stage::Lowered, "lowered", "Lowered"))};
};
} // namespace

void mlir::kgen::registerPipeline() {
  auto build = [](OpPassManager &passes, StringRef text,
                  function_ref<LogicalResult(const Twine &)> onError) {
    Flags flags;
    if (failed(flags.parseFromString(text)))
      return failure();
    llvm::Expected<Target> target = accel::findTargetOrFile(flags.target);
    if (!target)
      return onError(llvm::toString(target.takeError()) + "\n");
    buildPipeline(passes, {.target = *target,
                           .schedule = {},
                           .last = flags.last,
                           .overlapsLaunches = flags.overlapsLaunches});
    return success();
  };
  registerPassPipeline(
      "kgen-pipeline", "Lowers a definition with the heuristic's schedule",
      build, [](function_ref<void(const mlir::detail::PassOptions &)> show) {
        show(Flags());
      });
}
