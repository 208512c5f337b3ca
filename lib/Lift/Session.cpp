#include "Session.h"

#include "KGen/Runtime/Error.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kgen::lift {

using Task = Request::Task;

constexpr size_t mostSourceBytes = 1 << 20;
constexpr double mostAnalysisSeconds = 60;

std::string describe(const Sizes &sizes) {
  return join(map_range(sizes,
                        [](auto &each) {
                          return each.first + "=" + itostr(each.second);
                        }),
              " ");
}

void Session::say(const Twine &line) const {
  if (run.onProgress)
    run.onProgress(line.str());
}

Expected<Analysis> Session::analyze(const CudaSource &source, bool lifts) {
  Expected<Answer> answer =
      child.ask({.source = source,
                 .lifts = lifts,
                 .seconds = std::min(run.trialSeconds, mostAnalysisSeconds)});
  if (answer)
    return answer->analysis;
  Failure failure = takeFailure(answer.takeError());
  if (failure.kind == ErrorKind::Wrong)
    return badInput("cannot read " + source.fileName + ": " + failure.text);
  return make_error<Failure>(failure);
}

Error Session::open(bool lifts) {
  const CudaSource &source = options.source;
  if (source.text.size() > mostSourceBytes)
    return badInput(source.fileName + " is too long; the limit is " +
                    Twine(mostSourceBytes) + " bytes");
  if (source.text.starts_with("\xff\xfe") ||
      source.text.starts_with("\xfe\xff"))
    return badInput(source.fileName + " is UTF-16; save it as UTF-8");
  if (!is_contained({"", "gpu", "cpu"}, run.device))
    return badInput("a CUDA kernel runs on the gpu or the cpu, not on '" +
                    run.device + "'");
  if (Error error = analyze(source, lifts).moveInto(analysis))
    return error;
  return analysis.launchFault.empty() ? Error::success()
                                      : badInput(analysis.launchFault);
}

Request Session::makeRequest(Task task, StringRef definition,
                             const Sizes &sizes) const {
  return {.task = task,
          .device = run.device,
          .definition = definition.str(),
          .seed = run.seed,
          .seconds = run.trialSeconds,
          .sizes = sizes,
          .original = analysis.kernel};
}

Expected<std::vector<Sizes>> Session::findSoundSizes() {
  std::vector<Sizes> sound;
  for (const Sizes &sizes : analysis.trialSizes) {
    Request request = makeRequest(Task::Try, analysis.interface, sizes);
    request.rivals = {analysis.kernel};
    Error error = child.ask(request).takeError();
    if (!error)
      sound.push_back(sizes);
    else if (Failure failure = takeFailure(std::move(error));
             failure.kind == ErrorKind::Missing)
      return make_error<Failure>(failure);
  }
  return sound;
}

Error Session::compare(StringRef definition, ArrayRef<Sizes> trials,
                       Outcome &outcome) {
  outcome.authored.definition = definition;
  outcome.exam.checks.clear();
  bool isConclusive = false;
  for (auto [number, sizes] : enumerate(trials)) {
    Request request = makeRequest(Task::Compare, definition, sizes);
    request.seed += number;
    Expected<Answer> answer = child.ask(request);
    Check &check = outcome.exam.checks.emplace_back(
        Check{"the original kernel", "wrong", describe(sizes)});
    if (!answer)
      return withContext(sizes.empty() ? "beside the original"
                                       : "at " + check.sizes,
                         answer.takeError());
    check.sizes = answer->sizes;
    check.verdict = answer->isInconclusive ? "inconclusive" : "right";
    isConclusive |= !answer->isInconclusive;
    say("agrees with the original at " + check.sizes);
  }
  return isConclusive ? Error::success()
                      : wrong("no comparison with the original was conclusive");
}

static std::string describeTask(const Analysis &analysis) {
  const Geometry &geometry = analysis.kernel.geometry;
  std::string text = "Write the definition of what the CUDA kernel " +
                     analysis.kernel.name +
                     " computes over its whole launch. It will be run beside "
                     "the kernel at several sizes. Each "
                     "pointer must be a tensor of the same name and type, "
                     "which is an output if the kernel "
                     "writes it, and an input if its old values matter. Each "
                     "integer parameter that is a size "
                     "must be an axis of the same name, and every other "
                     "parameter a scalar input.\n\n"
                     "The parameters' names: " +
                     join(map_range(analysis.kernel.parameters,
                                    [](auto &each) { return each.name; }),
                          ", ") +
                     "\nDefault sizes: " + describe(analysis.sizes) +
                     "\nThe grid: " + join(geometry.grid, ", ") +
                     "\nThe block: " + join(geometry.block, ", ");
  return text + "\n\n```cuda\n" + analysis.kernel.source + "```";
}

Error Session::askModel(Outcome &outcome) {
  std::vector<Sizes> trials = analysis.trialSizes;
  if (!analysis.interface.empty()) {
    Expected<std::vector<Sizes>> sound = findSoundSizes();
    if (!sound)
      return sound.takeError();
    if (!sound->empty())
      trials = *sound;
  }
  Brief brief{.request = describeTask(analysis),
              .rounds = options.rounds,
              .onProgress = run.onProgress};
  return writeDefinition(
      *options.model, brief,
      [&](StringRef definition) {
        outcome.origin = "model";
        return compare(definition, trials, outcome);
      },
      outcome.authored);
}

Error Session::findDefinition(Outcome &outcome, bool &isFinal) {
  isFinal = true;
  if (!options.definition.empty()) {
    outcome.origin = "file";
    return compare(options.definition, analysis.trialSizes, outcome);
  }
  Failure obstacle(ErrorKind::BadInput, analysis.obstacle);
  if (!analysis.definition.empty()) {
    outcome.origin = "lifted";
    say("lifted " + analysis.kernel.name);
    Error error = compare(analysis.definition, analysis.trialSizes, outcome);
    if (!error) {
      append_range(outcome.notes, analysis.notes);
      return error;
    }
    obstacle = takeFailure(std::move(error));
    if (obstacle.kind == ErrorKind::Missing)
      return make_error<Failure>(obstacle);
    if (Error error = open(/*lifts=*/false))
      return error;
  }
  isFinal = false;
  obstacle.text =
      analysis.kernel.name + " is not lifted by rule: " + obstacle.text;
  if (!options.model)
    return make_error<Failure>(obstacle);
  outcome.notes.push_back(obstacle.text);
  say(obstacle.text);
  return askModel(outcome);
}

} // namespace kgen::lift
