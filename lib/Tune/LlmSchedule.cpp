#include "Advisor.h"
#include "KGen/Compiler/Pipeline.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Tune/Passes.h"
#include "KGen/Tune/Records.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_LLMSCHEDULEPASS
#include "KGen/Tune/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::Records;
using ::kgen::Space;
using ::kgen::Trial;
using llvm::Expected;

/// The heuristic's schedule, and whatever the records have seen of the kernels.
static Expected<std::vector<Trial>> getTrials(const Space &space,
                                              StringRef path) {
  Expected<Records> records = Records::open(path, Records::Access::Read);
  if (!records)
    return records.takeError();
  auto stored = records->getTrials(space.getDigest(), /*device=*/"");
  if (!stored)
    return stored.takeError();
  std::vector<Trial> trials{{{"the heuristic", space.getHeuristic()}}};
  for (const std::string &text : *stored) {
    auto trial = llvm::expectedToOptional(::kgen::parseJson<Trial>(text, ""));
    if (trial && trial->schedule == space.getHeuristic())
      trials.front() = *trial;
    else if (trial)
      trials.push_back(*trial);
  }
  return trials;
}

namespace {
struct LlmSchedule : mlir::kgen::impl::LlmSchedulePassBase<LlmSchedule> {
  explicit LlmSchedule(const ::kgen::ModelOptions &model) : model(model) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes(ModuleOp::getOperationName());
    buildPipeline(passes, {.target = getTargets().front(),
                           .schedule = {},
                           .last = Stage::Schedule});
    passes.getDependentDialects(registry);
  }

  LogicalResult runStages(const PipelineOptions &options) {
    OpPassManager passes(ModuleOp::getOperationName());
    buildPipeline(passes, options);
    return runPipeline(passes, getOperation());
  }

  /// Empty if the heuristic stands. Fails only on bad options.
  Expected<std::string> ask(const Target &chosen);
  void runOnOperation() override;

  const ::kgen::ModelOptions &model;
};
} // namespace

Expected<std::string> LlmSchedule::ask(const Target &chosen) {
  auto warn = [&](StringRef reason) {
    emitWarning(getOperation().getLoc())
        << "the heuristic's schedule stands: " << reason;
  };
  auto advice = ::kgen::getAdviceOptions(answer, repairs);
  if (!advice)
    return advice.takeError();
  auto chat = ::kgen::openModel(model);
  if (!chat)
    return chat.takeError();
  if (!*chat) {
    warn("--model names no model");
    return "";
  }
  Expected<Space> space =
      Space::create(llvm::to_string(getOperation()), chosen);
  if (!space)
    return space.takeError();
  Expected<std::vector<Trial>> trials = getTrials(*space, records);
  if (!trials)
    return trials.takeError();

  auto screen = [&](StringRef schedule) { return space->check(schedule); };
  auto proposals =
      ::kgen::Advisor(**chat, *advice)
          .propose(
              {*space, *trials, trials->front(), 1, screen, warn},
              {.instruction = "Give the fastest schedule.", .mayRepeat = true},
              /*count=*/1);
  if (proposals)
    return proposals->empty() ? "" : proposals->front().schedule;
  warn(llvm::toString(proposals.takeError()));
  return "";
}

void LlmSchedule::runOnOperation() {
  ModuleOp payload = getOperation();
  std::optional<Target> chosen = findTarget(target);
  if (!chosen) {
    emitError(payload.getLoc())
        << "there is no target '" << target.getValue() << "'";
    return signalPassFailure();
  }
  if (payload.getOps<KernelOp>().empty() &&
      failed(runStages(
          {.target = *chosen, .schedule = {}, .last = Stage::Linalg})))
    return signalPassFailure();
  Expected<std::string> schedule = ask(*chosen);
  if (!schedule) {
    emitError(payload.getLoc(), llvm::toString(schedule.takeError()));
    return signalPassFailure();
  }
  if (failed(runStages({.target = *chosen,
                        .schedule = *schedule,
                        .first = Stage::Schedule,
                        .last = Stage::Schedule})))
    signalPassFailure();
}

std::unique_ptr<Pass>
mlir::kgen::createLlmSchedulePass(const ::kgen::ModelOptions &model) {
  return std::make_unique<LlmSchedule>(model);
}
