#include "KGen/Lift/Lift.h"

#include "KGen/Define/Layout.h"
#include "KGen/Runtime/Error.h"
#include "Macros.h"
#include "Session.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kgen {

using lift::Request;
using lift::Session;

Error liftKernel(const LiftOptions &options, const TuneOptions &run,
                 Outcome &outcome) {
  Session session(options, run);
  if (Error error = session.open(/*lifts=*/true))
    return error;
  bool isFinal = false;
  Error error = session.findDefinition(outcome, isFinal);
  if (!error || isFinal || options.model)
    return error;
  Failure failure = takeFailure(std::move(error));
  return make_error<Failure>(
      failure.kind, failure.text + "\nName a model with --model, or let "
                                   "kgen-tune tune its source.");
}

/// Runs the user's kernel at the full size, and times it beside the heuristic's
/// schedule and the best.
static Error raceOriginal(Session &session, TunedKernel &result) {
  TuneResult &tuning = result.tuning;
  Request request =
      session.makeRequest(Request::Task::Race, result.definition, {});
  request.inputs = session.run.inputs;
  request.schedules = {tuning.trials.front().schedule};
  if (tuning.best.schedule != request.schedules.front())
    request.schedules.push_back(tuning.best.schedule);
  session.say("timing the original");
  Expected<lift::Answer> answer = session.child.ask(request);
  if (!answer) {
    Failure failure = takeFailure(answer.takeError());
    if (failure.text != "interrupted" &&
        !failure.text.starts_with("stopped after"))
      return withContext("the original, at the full size",
                         make_error<Failure>(failure));
    result.original = "not timed: " + failure.text;
    return Error::success();
  }
  ArrayRef<double> seconds = answer->seconds;
  result.originalSeconds = seconds.back();
  result.original =
      answer->launch + (answer->isGpu ? "" : ", as host C++ on one core");
  result.checks.push_back({"the original kernel",
                           answer->isInconclusive ? "inconclusive" : "right",
                           answer->sizes});
  tuning.heuristicSeconds = seconds.front();
  tuning.bestSeconds = seconds.drop_back().back();
  tuning.steps.insert(tuning.steps.begin(),
                      {{"compile the definition, with the heuristic's schedule",
                        request.schedules.front()},
                       result.originalSeconds,
                       tuning.heuristicSeconds});
  return Error::success();
}

static Error tuneLifted(Session &session, DefinitionTuner tuneDefinition,
                        TunedKernel &result) {
  // A lifted definition has the user's sizes already.
  std::vector<std::string> axes;
  if (result.origin != "lifted")
    for (const auto &[name, size] : session.options.source.axes)
      axes.push_back(name + "=" + itostr(size));
  if (Error error =
          layOutDefinition(result.definition, axes).moveInto(result.definition))
    return error;
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::kgen::parseDefinition(result.definition,
                                            "definition.json", context);
  if (!module)
    return module.takeError();
  if (Error error = mlir::kgen::resolveSizes(**module).takeError())
    return error;
  if (Error error = tuneDefinition(**module).moveInto(result.tuning))
    return error;
  if (Error error = raceOriginal(session, result))
    return error;
  /// Less than this is not noise.
  constexpr double leastSpeedup = 0.97;
  if (result.originalSeconds > 0 && result.getSpeedup() < leastSpeedup)
    result.notes.emplace_back(
        "your own kernel is the faster; --as-source tunes that");
  return Error::success();
}

Expected<TunedKernel> tuneKernel(const LiftOptions &options,
                                 const TuneOptions &run,
                                 DefinitionTuner tuneDefinition) {
  if (Error error = checkOptions(run))
    return error;
  if (options.asSource && !options.definition.empty())
    return badInput("a kernel that is tuned as source takes no definition");
  Session session(options, run);
  if (Error error = session.open(!options.asSource))
    return error;
  for (const std::string &macro : make_first_range(options.macros))
    if (!lift::findMacro(session.analysis.kernel.source, macro))
      return badInput(options.source.fileName + " defines no macro '" + macro +
                      "'");

  TunedKernel result;
  if (!options.asSource) {
    Outcome outcome;
    bool isFinal = false;
    Error error = session.findDefinition(outcome, isFinal);
    result.notes = outcome.notes;
    if (!error) {
      result.origin = outcome.origin;
      result.definition = outcome.authored.definition;
      result.checks = outcome.exam.checks;
      if (!options.macros.empty())
        result.notes.emplace_back("macros are swept only with --as-source");
      if (Error error = tuneLifted(session, tuneDefinition, result))
        return error;
      return result;
    }
    Failure failure = takeFailure(std::move(error));
    if (isFinal || failure.kind == ErrorKind::Missing)
      return make_error<Failure>(failure);
    result.notes.push_back(failure.text);
    session.say(failure.text);
  }
  result.origin = "source";
  if (Error error = tuneSource(session, result))
    return error;
  return result;
}

} // namespace kgen
