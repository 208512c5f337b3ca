// Choosing a schedule, and applying it.

#include "KGen/Schedule/Passes.h"

#include "Heuristics.h"
#include "KGen/Dialect/KGen/Transforms/FloatPieces.h"
#include "KGen/Dialect/KGen/Transforms/Precomputing.h"
#include "KGen/Dialect/Tile/IR/TileDialect.h"
#include "KGen/Schedule/Schedule.h"
#include "KGen/Support/Nesting.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Transform/IR/TransformOps.h"
#include "mlir/Dialect/Transform/Transforms/TransformInterpreterUtils.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_APPLYSCHEDULEPASS
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "KGen/Schedule/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using transform::NamedSequenceOp;

constexpr size_t kMaxScheduleBytes = 1 << 20;
constexpr size_t kMaxScheduleNesting = 32;

static std::optional<Target> lookUpTarget(Operation *op, StringRef name) {
  std::optional<Target> target = findTarget(name);
  if (!target)
    emitError(op->getLoc()) << "there is no target '" << name << "'";
  return target;
}

static OwningOpRef<ModuleOp> parseSchedule(StringRef text,
                                           MLIRContext *context) {
  text.consume_front("\xEF\xBB\xBF");
  if (text.size() > kMaxScheduleBytes ||
      !findExcessNesting(text, kMaxScheduleNesting).empty()) {
    emitError(UnknownLoc::get(context))
        << "a schedule may have at most " << kMaxScheduleBytes << " bytes and "
        << kMaxScheduleNesting << " nested brackets";
    return {};
  }
  // The parser would take it, and the limits above say nothing about it.
  if (isBytecode(llvm::MemoryBufferRef(text, "schedule"))) {
    emitError(UnknownLoc::get(context),
              "a schedule must be text, not bytecode");
    return {};
  }
  return parseSourceString<ModuleOp>(text.str(), context, "schedule");
}

static OwningOpRef<ModuleOp> createEmptySchedule(Location loc) {
  Builder builder(loc.getContext());
  ModuleOp schedule = ModuleOp::create(loc);
  schedule->setAttr(transform::TransformDialect::kWithNamedSequenceAttrName,
                    builder.getUnitAttr());
  schedule->setAttr(kScheduleVersionAttrName,
                    builder.getI64IntegerAttr(kScheduleVersion));
  return schedule;
}

static LogicalResult checkStep(Operation &step, const Target &target) {
  auto refuse = [&](StringRef what, StringRef where = "") {
    return step.emitOpError() << "needs " << what << ", which the target "
                              << target.name << " does not have" << where;
  };
  if (!isa<transform::YieldOp>(step) &&
      !step.getName().stripDialect().starts_with("kgen."))
    return step.emitOpError("is not one of a schedule's transform.kgen steps");
  if (isa<transform::DistributeOp, transform::MultiplyInWarpsOp>(step) &&
      !target.isGpu)
    return refuse("a GPU's threads");
  if (isa<transform::UseTensorCoresOp>(step) && !target.isGpu)
    return refuse("tensor cores");
  if (auto work = dyn_cast<transform::AssignWorkOp>(step);
      work && std::cmp_greater(work.getBlocks(), target.multiprocessors) &&
      !step.getBlock()->getOps<transform::StreamOp>().empty())
    return refuse("a multiprocessor for each block that streams");
  if (auto cluster = step.getAttrOfType<IntegerAttr>("cluster");
      cluster && cluster.getInt() > 1 && !target.hasClusters)
    return refuse("clusters",
                  findTarget(target.name)->hasClusters ? " in a ring" : "");
  return success();
}

static LogicalResult checkSchedule(ModuleOp schedule, const Target &target) {
  auto version = schedule->getAttrOfType<IntegerAttr>(kScheduleVersionAttrName);
  if (!version || version.getValue() != kScheduleVersion)
    return emitError(schedule.getLoc())
           << "a schedule must be a module with " << kScheduleVersionAttrName
           << " = " << kScheduleVersion << "; --emit schedule prints one";
  for (Operation &op : schedule.getOps()) {
    auto sequence = dyn_cast<NamedSequenceOp>(op);
    if (!sequence || sequence.isExternal() || sequence.getNumArguments() != 1 ||
        !isa<transform::AnyOpType>(sequence.getArgumentTypes().front()))
      return op.emitOpError("must be a named sequence that takes one kernel");
    for (Operation &step : sequence.getOps())
      if (failed(checkStep(step, target)))
        return failure();
    if (sequence.getOps<transform::TileOp>().empty())
      return emitError(op.getLoc(), "a sequence needs a transform.kgen.tile");
  }
  return success();
}

/// Comes after the steps that add kernels.
static LogicalResult checkKernelNames(ModuleOp schedule, ModuleOp payload) {
  for (NamedSequenceOp sequence : schedule.getOps<NamedSequenceOp>()) {
    if (payload.lookupSymbol<KernelOp>(sequence.getName()))
      continue;
    InFlightDiagnostic error = emitError(sequence.getLoc());
    error << "there is no kernel '" << sequence.getName()
          << "'; the kernels are";
    for (KernelOp kernel : payload.getOps<KernelOp>())
      error << " '" << kernel.getName() << "'";
    return error;
  }
  return success();
}

/// Makes the steps of a sequence that add kernels, and those that they build
/// on.
static LogicalResult addKernels(NamedSequenceOp sequence, KernelOp kernel) {
  return success(llvm::all_of(sequence.getOps(), [&](Operation &step) {
    return TypeSwitch<Operation *, bool>(&step)
        .Case<transform::MergeOp, transform::PrecomputeOp, transform::RepackOp,
              transform::SplitFloatsOp, transform::SplitOp>(
            [&](auto op) { return succeeded(op.applyTo(kernel)); })
        .Default(true);
  }));
}

/// Gives a kernel a sequence if it has none. Either way it adds the kernels
/// that the sequence will, since they need sequences too.
static LogicalResult complete(ModuleOp schedule, KernelOp kernel,
                              const Target &target) {
  if (auto given = schedule.lookupSymbol<NamedSequenceOp>(kernel.getName()))
    return addKernels(given, kernel);
  auto emitError = [&] { return kernel.emitError(); };
  bool splitsFloats = shouldSplitFloats(kernel, target);
  if (splitsFloats && failed(splitFloats(kernel, emitError)))
    return failure();
  SmallVector<int64_t> precomputed = choosePrecomputed(kernel, target);
  for (int64_t operand : precomputed)
    if (failed(precomputeOperand(kernel, operand, emitError)))
      return failure();
  auto [repacks, merges] = chooseReshaping(kernel, target);
  for (const Repack &repack : repacks)
    if (failed(repackInputs(kernel, repack, emitError)))
      return failure();
  for (const Merge &merge : merges)
    mergeDims(kernel, merge);
  std::optional<Split> split = chooseSplit(kernel, target);
  if (split && failed(splitKernel(kernel, *split, emitError)))
    return failure();
  Schedule chosen = chooseSchedule(kernel, target);
  chosen.splitsFloats = splitsFloats;
  chosen.precomputed = precomputed;
  chosen.repacks = repacks;
  chosen.merges = merges;
  chosen.split = split;
  if (!chosen.tensorCores && !chosen.warpProducts)
    remarkOnTensorCores(kernel, target);
  auto builder = OpBuilder::atBlockEnd(schedule.getBody());
  buildSequence(builder, kernel, chosen);
  return success();
}

namespace {

struct ChooseSchedule
    : mlir::kgen::impl::ChooseSchedulePassBase<ChooseSchedule> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp payload = getOperation();
    std::optional<Target> chosen = lookUpTarget(payload, target);
    OwningOpRef<ModuleOp> schedule = given.empty()
                                         ? createEmptySchedule(payload.getLoc())
                                         : parseSchedule(given, &getContext());
    if (chosen)
      chosen->hasClusters &= clusters;
    if (chosen && multiprocessors > 0)
      chosen->multiprocessors = multiprocessors;
    if (!chosen || !schedule || failed(checkSchedule(*schedule, *chosen)))
      return signalPassFailure();

    OwningOpRef<ModuleOp> draft = payload.clone();
    for (KernelOp kernel : draft->getOps<KernelOp>())
      if (failed(complete(*schedule, kernel, *chosen)))
        return signalPassFailure();
    if (failed(checkKernelNames(*schedule, *draft)))
      return signalPassFailure();
    schedule->setName(kScheduleModuleName);
    payload.push_back(schedule.release());
  }
};

struct ApplySchedule : mlir::kgen::impl::ApplySchedulePassBase<ApplySchedule> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp payload = getOperation();
    auto schedule = payload.lookupSymbol<ModuleOp>(kScheduleModuleName);
    if (!schedule) {
      emitError(payload.getLoc(), "there is no module @schedule to apply");
      return signalPassFailure();
    }
    std::optional<Target> chosen = lookUpTarget(payload, target);
    if (!chosen || failed(checkSchedule(schedule, *chosen)))
      return signalPassFailure();
    // Steps insert new kernels after their own, so this loop reaches them.
    for (KernelOp kernel : payload.getOps<KernelOp>())
      if (auto sequence =
              schedule.lookupSymbol<NamedSequenceOp>(kernel.getName()))
        if (failed(transform::applyTransformNamedSequence(
                kernel, sequence, schedule,
                transform::TransformOptions().enableExpensiveChecks(false))))
          return signalPassFailure();
    if (failed(checkKernelNames(schedule, payload)))
      return signalPassFailure();
    schedule.erase();
  }
};

} // namespace
