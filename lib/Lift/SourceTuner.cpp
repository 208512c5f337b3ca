// Tunes a kernel that has no definition: its macros, then its block, and then
// whatever a model proposes. The user's own kernel judges each candidate.

#include "KGen/Measure/Report.h"
#include "KGen/Runtime/Error.h"

#include "Macros.h"
#include "Rewrites.h"
#include "Session.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace llvm;

namespace kgen::lift {

using Task = Request::Task;
using mlir::kgen::Changes;

/// A win must be larger than the samples' spread, held between these shares.
constexpr double leastGain = 0.02, sureGain = 0.5;
constexpr int64_t usualModelRounds = 6;

namespace {
struct Variant {
  Kernel kernel;
  Changes parameters;
  std::string description;
};

class SourceTuner {
public:
  SourceTuner(Session &session, TunedKernel &result)
      : session(session), result(result), tuning(result.tuning),
        isOverdue(getDeadline(session.run)) {}

  Error run();

private:
  Error measureOriginal();
  bool goesOn();
  Request makeRequest(const Sizes &sizes, std::vector<Kernel> rivals) const;
  Expected<Answer> checkAndTime(const Kernel &kernel);
  Expected<std::string> attempt(Expected<Variant> variant,
                                StringRef description);
  Expected<Variant> applyMacros(const Changes &values);
  Error sweepMacros(Changes values);
  Error sweepBlocks();
  Expected<Variant> readVariant(StringRef reply) const;
  Error askForRewrites();

  Session &session;
  TunedKernel &result;
  TuneResult &tuning;
  StopRequest isOverdue;
  std::vector<Sizes> trialSizes;
  Variant best;
  std::set<std::string> tried;
};
} // namespace

/// The source, after a comment that says how to launch it.
static std::string writeKernel(const Kernel &kernel) {
  const Geometry &geometry = kernel.geometry;
  std::string text =
      formatv("// Launch {0} with these sizes, in which // divides.\n"
              "//   block: {1}\n//   grid: {2}\n//   shared bytes: {3}\n",
              kernel.name, join(geometry.block, ", "),
              join(geometry.grid, ", "), geometry.sharedBytes);
  return text + "\n" + kernel.source;
}

static std::string describeBlock(const Geometry &geometry) {
  ArrayRef<std::string> sizes = geometry.block;
  while (sizes.size() > 1 && sizes.back() == "1")
    sizes = sizes.drop_back();
  return join(sizes, "x");
}

Request SourceTuner::makeRequest(const Sizes &sizes,
                                 std::vector<Kernel> rivals) const {
  Request request =
      session.makeRequest(Task::Try, session.analysis.interface, sizes);
  request.rivals = std::move(rivals);
  request.isTimed = sizes == session.analysis.sizes;
  if (request.isTimed)
    request.inputs = session.run.inputs;
  return request;
}

Error SourceTuner::measureOriginal() {
  const Analysis &analysis = session.analysis;
  best = {analysis.kernel,
          {{"block", describeBlock(analysis.kernel.geometry)}},
          "the original"};
  for (const std::string &macro : make_first_range(session.options.macros))
    best.parameters[macro] = *findMacro(analysis.kernel.source, macro);
  session.say("running the original at " + describe(analysis.sizes));
  Expected<Answer> answer =
      session.child.ask(makeRequest(analysis.sizes, {best.kernel}));
  if (!answer)
    return withContext("the original, at " + describe(analysis.sizes) +
                           " with a block of " + best.parameters["block"] +
                           " (see --axis, --block, --grid and --shape)",
                       answer.takeError());
  result.originalSeconds = tuning.heuristicSeconds = tuning.bestSeconds =
      answer->seconds.front();
  result.original =
      answer->launch + (answer->isGpu ? "" : ", as host C++ on one core");
  if (!answer->isGpu)
    result.notes.emplace_back(
        "times on the host say nothing of times on a GPU");
  tuning.device = answer->device;
  tuning.target = *mlir::kgen::findTarget(answer->target);
  tuning.sizes.name = analysis.kernel.name;
  for (const auto &[name, size] : answer->axes)
    tuning.sizes.axes.push_back({name, size});
  tuning.best = {{best.description, writeKernel(best.kernel)},
                 Trial::Outcome::Measured,
                 "",
                 tuning.bestSeconds};
  tuning.trials.push_back(tuning.best);
  tried.insert(tuning.best.schedule);
  session.say(formatv("{0,8} {1}: {2}", "", best.description,
                      describeOutcome(tuning.best)));

  if (Error error = session.findSoundSizes().moveInto(trialSizes))
    return error;
  erase(trialSizes, analysis.sizes);
  for (const Sizes &sizes :
       concat<const Sizes>(trialSizes, ArrayRef(analysis.sizes)))
    result.checks.push_back({"the original kernel", "right", describe(sizes)});
  return Error::success();
}

bool SourceTuner::goesOn() {
  const TuneOptions &run = session.run;
  if (run.isInterrupted && run.isInterrupted())
    tuning.ending = "interrupted";
  else if (tuning.usedTrials >= run.trials)
    tuning.ending = "out of trials";
  else if (isOverdue())
    tuning.ending = "out of time";
  return tuning.ending.empty();
}

Expected<Answer> SourceTuner::checkAndTime(const Kernel &kernel) {
  for (const Sizes &sizes : trialSizes)
    if (Error error =
            session.child.ask(makeRequest(sizes, {kernel})).takeError())
      return withContext("at " + describe(sizes), std::move(error));
  return session.child.ask(
      makeRequest(session.analysis.sizes, {best.kernel, kernel}));
}

/// Records a trial, and gives what was wrong with it, if anything was.
Expected<std::string> SourceTuner::attempt(Expected<Variant> variant,
                                           StringRef description) {
  Trial trial{{description.str(), ""}, Trial::Outcome::Measured};
  if (variant) {
    trial.description = variant->description;
    trial.schedule = writeKernel(variant->kernel);
    if (!tried.insert(trial.schedule).second)
      return "that kernel was tried already";
  }
  Expected<Answer> answer =
      variant ? checkAndTime(variant->kernel) : variant.takeError();
  if (answer) {
    trial.seconds = answer->seconds.back();
  } else {
    Failure failure = takeFailure(answer.takeError());
    if (failure.kind == ErrorKind::Missing)
      return make_error<Failure>(failure);
    trial.outcome = failure.kind == ErrorKind::Wrong ? Trial::Outcome::Wrong
                                                     : Trial::Outcome::Refused;
    trial.fault = failure.text;
  }
  tuning.trials.push_back(trial);
  tuning.usedTrials += trial.counts();
  session.say(formatv(
      "{0,8} {1}: {2}",
      trial.counts()
          ? formatv("{0}/{1}", tuning.usedTrials, session.run.trials).str()
          : "",
      trial.description, describeOutcome(trial)));
  if (!trial.fault.empty())
    return trial.fault;

  double old = answer->seconds.front();
  double noise = std::max(answer->spreads[0], answer->spreads[1]);
  if (old - trial.seconds >
      std::clamp(noise, leastGain * old, sureGain * old)) {
    best = *variant;
    tuning.best = trial;
    tuning.bestSeconds = trial.seconds;
    tuning.steps.push_back({trial, old, trial.seconds});
    session.say(formatv("new best, {0} against {1}: {2}",
                        formatQuantity(trial.seconds, "s"),
                        formatQuantity(old, "s"), trial.description));
  }
  return "";
}

/// The launch may depend on a macro, so it is inferred anew.
Expected<Variant> SourceTuner::applyMacros(const Changes &values) {
  CudaSource source = session.options.source;
  source.text = session.analysis.kernel.source;
  source.clangArguments.clear();
  for (const auto &[name, value] : values)
    source.text = replaceMacro(source.text, name, value);
  Expected<Analysis> analysis = session.analyze(source, /*lifts=*/false);
  if (!analysis)
    return analysis.takeError();
  Variant variant{analysis->kernel, values, mlir::kgen::describe(values)};
  variant.kernel.source = source.text;
  variant.parameters["block"] = describeBlock(variant.kernel.geometry);
  return variant;
}

/// Tries every way to complete `values`.
Error SourceTuner::sweepMacros(Changes values) {
  const auto &macros = session.options.macros;
  if (values.size() == macros.size())
    return attempt(applyMacros(values), mlir::kgen::describe(values))
        .takeError();
  const auto &[name, choices] = *std::next(macros.begin(), std::ssize(values));
  for (const std::string &choice : choices) {
    values[name] = choice;
    if (goesOn())
      if (Error error = sweepMacros(values))
        return error;
  }
  return Error::success();
}

Error SourceTuner::sweepBlocks() {
  // By the number of free dimensions. A warp along x reads contiguously.
  const std::vector<std::vector<int>> blocks[] = {
      {},
      {{128}, {256}, {512}, {1024}, {64}, {32}},
      {{32, 8},
       {32, 4},
       {32, 16},
       {32, 32},
       {64, 4},
       {128, 2},
       {256, 1},
       {16, 16},
       {8, 32},
       {8, 8}},
      {{32, 4, 2}, {32, 8, 1}, {64, 2, 2}, {16, 4, 4}, {8, 8, 8}, {8, 8, 4}}};
  const std::array<bool, 3> &isFree = session.analysis.isBlockFree;
  for (const std::vector<int> &block : blocks[count(isFree, true)]) {
    Variant variant = best;
    auto next = block.begin();
    for (auto [size, mayChange] : zip(variant.kernel.geometry.block, isFree))
      if (mayChange)
        size = itostr(*next++);
    variant.parameters["block"] = describeBlock(variant.kernel.geometry);
    variant.description = "block=" + variant.parameters["block"];
    if (goesOn())
      if (Error error = attempt(variant, "").takeError())
        return error;
  }
  return Error::success();
}

Expected<Variant> SourceTuner::readVariant(StringRef reply) const {
  Variant variant{best.kernel, {}, ""};
  if (Error error =
          readRewrite(reply, variant.kernel).moveInto(variant.description))
    return error;
  variant.parameters["block"] = describeBlock(variant.kernel.geometry);
  return variant;
}

Error SourceTuner::askForRewrites() {
  const LiftOptions &options = session.options;
  for (int64_t round = 0; goesOn(); ++round, ++tuning.usedRounds) {
    if (round == session.run.rounds.value_or(usualModelRounds)) {
      tuning.ending = "out of rounds";
      break;
    }
    std::optional<Failure> fatal;
    Error error =
        askUntilRight(*options.model,
                      askForRewrite(tuning, session.analysis.sizes),
                      options.repairs,
                      [&](StringRef reply) {
                        std::string fault;
                        if (Error error = goesOn() ? attempt(readVariant(reply),
                                                             "a rewrite")
                                                         .moveInto(fault)
                                                   : Error::success())
                          fatal = takeFailure(std::move(error));
                        return fault;
                      })
            .takeError();
    if (fatal)
      return joinErrors(std::move(error), make_error<Failure>(*fatal));
    // What was won so far is not to be lost with the model.
    if (error && goesOn())
      tuning.ending = "the model failed: " + toString(std::move(error));
    else
      consumeError(std::move(error));
  }
  return Error::success();
}

Error SourceTuner::run() {
  auto start = std::chrono::steady_clock::now();
  if (!session.analysis.shapeFault.empty())
    return badInput(session.analysis.shapeFault);
  if (Error error = measureOriginal())
    return error;
  if (!session.options.macros.empty())
    if (Error error = sweepMacros({}))
      return error;
  if (Error error = sweepBlocks())
    return error;
  tuning.usedRounds = 1;
  if (session.options.model)
    if (Error error = askForRewrites())
      return error;
  if (goesOn())
    tuning.ending = "out of proposals";
  tuning.parameters = best.parameters;
  // The total is from one race, and not the product of the steps.
  if (tuning.steps.size() > 1 && tuning.ending != "interrupted") {
    auto answer = session.child.ask(makeRequest(
        session.analysis.sizes, {session.analysis.kernel, best.kernel}));
    if (!answer)
      return answer.takeError();
    result.originalSeconds = answer->seconds.front();
    tuning.bestSeconds = answer->seconds.back();
  } else if (!tuning.steps.empty()) {
    result.originalSeconds = tuning.steps.front().oldSeconds;
  }
  tuning.heuristicSeconds = result.originalSeconds;
  tuning.usedSeconds =
      Worker::Seconds(std::chrono::steady_clock::now() - start).count();
  return Error::success();
}

Error tuneSource(Session &session, TunedKernel &result) {
  return SourceTuner(session, result).run();
}

} // namespace kgen::lift
