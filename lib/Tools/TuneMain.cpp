// kgen-tune: turns flags into a tuning run.

#include "CudaFlags.h"
#include "KGen/CAPI/Tools.h"
#include "KGen/Model/Flags.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Tune/Exchange.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <csignal>

using namespace llvm;
using namespace ::kgen;
using mlir::ModuleOp;

/// As a shell reports a program that Ctrl-C has ended.
constexpr int interruptedStatus = 128 + SIGINT;

static std::atomic<bool> isInterrupted;

namespace {
struct TuneFlags : CommonFlags {
  ModelFlags model{category};
  CudaFlags cuda{category, /*tunes=*/true};
  Flag<std::string> strategy{
      "strategy", own, cl::value_desc("name"),
      cl::desc("search or sweep; with a model, autonomous, explicit or "
               "one-prompt (default: search, or autonomous)")};
  cl::list<std::string> steps{
      "step", own, cl::value_desc("text"),
      cl::desc("A step for the strategy explicit, in words; repeatable")};
  Flag<std::string> answer{
      "answer", own, cl::init("json"), cl::value_desc("format"),
      cl::desc("What the model writes: json (default) or transform")};
  Flag<int64_t> repairs{
      "repairs", own, cl::init(AdviceOptions().repairs),
      cl::desc("How often a rejected answer is sent back (default: 2)")};

  Flag<int64_t> trials{"trials", own, cl::init(TuneOptions().trials),
                       cl::desc("The most schedules to run (default: 24)")};
  Flag<int64_t> rounds{"max-rounds", own,
                       cl::desc("The most rounds of proposals")};
  Flag<double> seconds{"seconds", own,
                       cl::desc("Start no more trials after this long")};
  Flag<double> trialSeconds{
      "trial-seconds", own, cl::init(TuneOptions().trialSeconds),
      cl::desc("Kill a trial after this long (default: 120)")};
  Flag<bool> fresh{"fresh", own,
                   cl::desc("Do not resume from the recorded trials")};

  Flag<std::string> propose{
      "propose", own, cl::value_desc("file"),
      cl::desc("Run nothing, and add proposals for --target to this file")};
  Flag<std::string> measure{
      "measure", own, cl::value_desc("file"),
      cl::desc("Try this file's proposals, and write their times into it")};

  Flag<std::string> emitPath{"o", own, cl::value_desc("file"),
                             cl::desc("Write the tuned kernel")};
  Flag<std::string> emit{
      "emit", own, cl::init("schedule"), cl::value_desc("stage"),
      cl::desc("What -o writes: schedule (default), ptx, cubin or another of "
               "kgen-run's stages")};
  Flag<bool> quiet{"quiet", own, cl::desc("Show no progress")};
};
} // namespace

static Error checkStage(const TuneFlags &flags) {
  using mlir::kgen::Artifact;
  Expected<Artifact> stage = mlir::kgen::parseArtifact(flags.emit);
  if (!stage)
    return stage.takeError();
  if (is_contained({Artifact::Ring, Artifact::Header}, *stage))
    return badInput("--emit " + flags.emit +
                    " is for rings, which are not tuned");
  if (flags.device == DeviceKind::Cpu &&
      is_contained({Artifact::PTX, Artifact::Cubin}, *stage))
    return badInput("--emit " + flags.emit + " needs a GPU's kernel");
  return Error::success();
}

static Error checkFlags(const TuneFlags &flags) {
  if (flags.device == DeviceKind::Emulator)
    return badInput("the emulator has no times to tune for");
  if (flags.emit.getNumOccurrences() && flags.emitPath.empty())
    return badInput("--emit needs -o");
  if (!flags.propose.empty() &&
      (flags.target.empty() || !flags.measure.empty() ||
       !flags.emitPath.empty()))
    return badInput("--propose needs --target, and takes no --measure or -o");
  if (!flags.measure.empty() &&
      (!flags.strategy.empty() || flags.model.getOptions().namesModel()))
    return badInput("--measure takes no strategy and no model");
  auto target = flags.getTarget();
  if (!target)
    return target.takeError();
  if (*target && !(*target)->file.empty())
    return badInput("a custom accelerator has no schedules to tune");
  for (const auto *path : {&flags.emitPath, &flags.propose})
    if (Error error = checkDestination(
            *path, {flags.definition, flags.inputs, flags.records}))
      return error;
  return checkStage(flags);
}

static Expected<TuneOptions> getOptions(const TuneFlags &flags,
                                        const Exchange &exchange) {
  TuneOptions options{.device = flags.device == DeviceKind::Gpu   ? "gpu"
                                : flags.device == DeviceKind::Cpu ? "cpu"
                                                                  : "",
                      .target = flags.target,
                      .inputs = flags.inputs,
                      .seed = flags.seed,
                      .trials = flags.trials,
                      .trialSeconds = flags.trialSeconds,
                      .records = flags.records,
                      .resumes = !flags.fresh,
                      .kernels = exchange.kernels,
                      .isInterrupted = [] { return isInterrupted.load(); }};
  if (flags.rounds.getNumOccurrences())
    options.rounds = flags.rounds;
  if (flags.seconds.getNumOccurrences())
    options.seconds = flags.seconds;
  if (!flags.quiet)
    options.onProgress = [](StringRef line) { errs() << line << '\n'; };
  if (!flags.propose.empty()) {
    options.device = "none";
    options.earlier = exchange.trials;
  }
  if (!flags.measure.empty() && !flags.trials.getNumOccurrences())
    options.trials = std::ssize(exchange.trials);
  if (Error error = flags.readSchedule().moveInto(options.start))
    return error;
  return options;
}

static Expected<TuneResult>
runTuner(ModuleOp definition, const TuneFlags &flags, const Exchange &exchange,
         const TuneOptions &options, ChatModel *model) {
  if (!flags.measure.empty())
    return tune(definition, *createListStrategy(exchange.getProposals()),
                options);
  Expected<AdviceOptions> advice =
      getAdviceOptions(flags.answer, flags.repairs);
  if (!advice)
    return advice.takeError();
  auto strategy = createStrategy({flags.strategy,
                                  flags.seed,
                                  *advice,
                                  {flags.steps.begin(), flags.steps.end()}},
                                 model);
  if (!strategy)
    return strategy.takeError();
  return tune(definition, **strategy, options);
}

static Error writeKernel(ModuleOp definition, const TuneResult &result,
                         const TuneFlags &flags) {
  mlir::kgen::CompileOptions options;
  options.target = result.target;
  options.schedule = result.best.schedule;
  Expected<std::string> code = mlir::kgen::emit(
      definition, cantFail(mlir::kgen::parseArtifact(flags.emit)), options);
  if (!code)
    return code.takeError();
  return replaceFile(flags.emitPath, [&](raw_ostream &os) { os << *code; });
}

template <typename Result>
static void report(const Result &result, const TuneFlags &flags) {
  if (flags.json)
    outs() << formatv("{0:2}\n", toJSON(result));
  else
    printReport(result, outs());
  outs().flush();
}

static Error writeKernel(const TunedKernel &result, const TuneFlags &flags) {
  if (result.origin == "source") {
    if (flags.emit.getNumOccurrences() && flags.emit != "cuda")
      return badInput("a kernel that is tuned as source has no --emit " +
                      flags.emit);
    return replaceFile(flags.emitPath, [&](raw_ostream &os) {
      os << result.tuning.best.schedule;
    });
  }
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto definition = cantFail(mlir::kgen::parseDefinition(
      result.definition, "definition.json", context));
  cantFail(mlir::kgen::resolveSizes(*definition));
  return writeKernel(*definition, result.tuning, flags);
}

static Error runOnCuda(const TuneFlags &flags) {
  if (!flags.propose.empty() || !flags.measure.empty())
    return badInput(
        "--propose and --measure need a definition, which kgen-define lifts");
  Expected<LiftOptions> lifting = flags.cuda.read(flags);
  if (!lifting)
    return lifting.takeError();
  Expected<TuneOptions> options = getOptions(flags, {});
  if (!options)
    return options.takeError();
  auto model = openModel(flags.model.getOptions(), getDeadline(*options));
  if (!model)
    return model.takeError();
  lifting->model = model->get();
  lifting->repairs = flags.repairs;
  Expected<TunedKernel> result =
      tuneKernel(*lifting, *options, [&](ModuleOp definition) {
        return runTuner(definition, flags, {}, *options, model->get());
      });
  if (!result)
    return result.takeError();
  report(*result, flags);
  return flags.emitPath.empty() ? Error::success()
                                : writeKernel(*result, flags);
}

static Error run(const TuneFlags &flags) {
  if (Error error = checkFlags(flags))
    return error;
  if (isCudaFile(flags.definition))
    return runOnCuda(flags);
  if (Error error = flags.cuda.checkUnused())
    return error;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::optional<SafetensorsFile> data;
  auto definition = flags.load(context, data);
  if (!definition)
    return definition.takeError();
  const std::string &exchangePath =
      flags.measure.empty() ? flags.propose : flags.measure;
  Exchange exchange;
  if (!flags.measure.empty() || sys::fs::exists(exchangePath))
    if (Error error = Exchange::read(exchangePath).moveInto(exchange))
      return error;

  Expected<TuneOptions> options = getOptions(flags, exchange);
  if (!options)
    return options.takeError();
  auto model = openModel(flags.model.getOptions(), getDeadline(*options));
  if (!model)
    return model.takeError();
  Expected<TuneResult> result =
      runTuner(**definition, flags, exchange, *options, model->get());
  if (!result)
    return result.takeError();
  report(*result, flags);
  if (!exchangePath.empty())
    if (Error error = exchange.update(*result, exchangePath))
      return error;
  return flags.emitPath.empty() ? Error::success()
                                : writeKernel(**definition, *result, flags);
}

int kgen_tune_main(int argc, char **argv) {
  if (argc == 2 && argv[1] == workerFlag)
    serveTuner();
  if (argc == 2 && argv[1] == lifterFlag)
    serveLifter();
  cl::ResetCommandLineParser();
  TuneFlags flags;
  flags.definition.setDescription("DEFINITION.json | MODULE.mlir | KERNEL.cu");
  flags.schedule.setDescription("Try this schedule first");
  if (!flags.parse(argc, argv, "Looks for an operator's fastest schedule.\n"))
    return static_cast<int>(ErrorKind::BadInput);
  // A second Ctrl-C ends the process on the spot.
  std::signal(SIGINT, [](int) {
    isInterrupted = true;
    std::signal(SIGINT, SIG_DFL);
  });
  int status = finish("kgen-tune", run(flags));
  return isInterrupted ? interruptedStatus : status;
}
