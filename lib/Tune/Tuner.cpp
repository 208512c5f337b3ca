#include "KGen/Tune/Tuner.h"

#include "Bench.h"
#include "KGen/Measure/Report.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Tune/Records.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

#include <climits>

using namespace llvm;
using mlir::ModuleOp;
using Clock = std::chrono::steady_clock;

namespace kgen {

using Outcome = Trial::Outcome;

constexpr int64_t mostTrials = 100'000;
constexpr size_t mostChallengers = 3;
/// A trial's time is rough, so one this much slower may still challenge.
constexpr double benefitOfDoubt = 1.02;

/// Whether `rival` is faster by more than the middle half of the samples is
/// wide, which is about three standard errors of fifteen samples' medians.
static bool beats(const Timing &rival, const Timing &holder) {
  // A few samples say little of their own noise.
  double leastGain = std::min(rival.samples, holder.samples) < 5 ? 0.1 : 0.01;
  return holder.median - rival.median >
         std::max(leastGain * holder.median,
                  (rival.spread + holder.spread) / 2);
}

/// A multiprocessor of every target has these many threads and registers.
static double countResidentBlocks(const KernelUse &kernel,
                                  const mlir::kgen::Target &target) {
  constexpr int64_t threads = 2048, registers = 65536, blocks = 32;
  auto fit = [](int64_t have, int64_t need) {
    return std::max<int64_t>(have / std::max<int64_t>(need, 1), 1);
  };
  int64_t each = std::min({blocks, fit(threads, kernel.threads),
                           fit(registers, kernel.threads * kernel.registers),
                           fit(target.sharedBytes, kernel.sharedBytes)});
  return static_cast<double>(std::clamp<int64_t>(
      kernel.blocks, 1, target.multiprocessors * (target.isGpu ? each : 1)));
}

namespace {
class Session {
public:
  Session(const TuneOptions &options, Bench &bench, Space space,
          Records records, RecordKey key, TuneResult &result)
      : options(options), bench(bench), space(std::move(space)),
        records(std::move(records)), key(std::move(key)), result(result),
        trials(result.trials) {}

  Error start();
  Error runRounds(Strategy &strategy, const StopRequest &isOutOfTime);
  Error confirm();
  void conclude();

private:
  bool measures() const { return options.device != "none"; }
  bool isInterrupted() const {
    return options.isInterrupted && options.isInterrupted();
  }
  void say(const Twine &line) const {
    if (options.onProgress)
      options.onProgress(line.str());
  }
  std::optional<size_t> find(StringRef schedule) const;

  Error resume();
  Error add(Trial trial, bool isFree = false);
  Error tryForFree(StringRef description, StringRef schedule);
  Error resumeFromRecord();
  Error play(Round round, const StopRequest &isOutOfTime);
  std::vector<size_t> pickChallengers();
  Error reject(size_t index, Error reason);
  Error challenge(ArrayRef<size_t> challengers);
  Error promote(size_t index, const Timing &before, const Timing &after);
  Error saveRecord();

  const TuneOptions &options;
  Bench &bench;
  Space space;
  Records records;
  RecordKey key;
  TuneResult &result;
  std::vector<Trial> &trials;
  std::unique_ptr<Tester> defaultTester = createDefaultTester(options.seed);
  size_t best = 0;
  /// The schedules that have had their turn against the best.
  StringSet<> challenged;
  /// The record that this run has read or written.
  std::string recorded;
};
} // namespace

std::optional<size_t> Session::find(StringRef schedule) const {
  for (auto [index, trial] : enumerate(trials))
    if (trial.schedule == schedule)
      return index;
  return std::nullopt;
}

Error Session::add(Trial trial, bool isFree) {
  auto choices = expectedToOptional(space.getChoices(trial.schedule));
  for (KernelUse &kernel : trial.kernels)
    kernel.waves = (choices ? choices->countBlocks(kernel.name) : std::nullopt)
                       .value_or(kernel.blocks) /
                   countResidentBlocks(kernel, space.getTarget());
  trials.push_back(trial);
  bool counts = trial.counts() && !isFree;
  result.usedTrials += counts;
  say(formatv(
      "{0,8} {1}: {2}",
      counts ? formatv("{0}/{1}", result.usedTrials, options.trials).str() : "",
      trial.description, describeOutcome(trial)));
  return records.addTrial(space.getDigest(), key.device, printJson(trial));
}

/// Does nothing if the schedule has been tried.
Error Session::tryForFree(StringRef description, StringRef schedule) {
  std::deque<Proposal> queue{Proposal{description.str(), ""}};
  if (Error error = space.complete(schedule).moveInto(queue.front().schedule))
    return error;
  if (find(queue.front().schedule))
    return Error::success();
  Expected<std::vector<Trial>> done = bench.tryNext(queue, 1);
  if (!done)
    return done.takeError();
  return isInterrupted() ? wrong("interrupted")
                         : add(done->front(), /*isFree=*/true);
}

Error Session::start() {
  if (Error error = tryForFree("the heuristic", ""))
    return error;
  if (const Trial &first = trials.front(); !first.fault.empty())
    return make_error<Failure>(first.outcome == Outcome::Wrong
                                   ? ErrorKind::Wrong
                                   : ErrorKind::BadInput,
                               "the heuristic's schedule: " + first.fault);
  result.heuristicSeconds = result.bestSeconds = trials.front().seconds;
  if (Error error = resume())
    return error;
  if (Error error = tryForFree("the given schedule", options.start))
    return error;
  return challenge(pickChallengers());
}

Error Session::resume() {
  std::vector<Trial> earlier;
  if (options.resumes) {
    auto stored = records.getTrials(space.getDigest(), key.device);
    if (!stored)
      return stored.takeError();
    for (const std::string &text : *stored)
      if (auto trial = expectedToOptional(parseJson<Trial>(text, "trial")))
        earlier.push_back(*trial);
  }
  append_range(earlier, options.earlier);
  // The later of two reports of a schedule is the truer.
  for (const Trial &trial : earlier)
    if (std::optional<size_t> index = find(trial.schedule); !index)
      trials.push_back(trial);
    else if (*index > 0 || !measures())
      trials[*index] = trial;
  if (trials.size() > 1)
    say("resuming after " + Twine(trials.size() - 1) + " earlier schedules");
  return options.resumes ? resumeFromRecord() : Error::success();
}

/// The record must win again to be the best. If it does not, it is removed.
Error Session::resumeFromRecord() {
  Expected<std::optional<Record>> record = records.find(key);
  if (!record || !*record)
    return record.takeError();
  recorded = (*record)->schedule;
  bool isKnown = find(recorded).has_value();
  if (Error error = tryForFree("the recorded schedule", recorded))
    say("the record no longer applies: " + toString(std::move(error)));
  size_t index = find(recorded).value_or(0);
  if (index == 0 || trials[index].outcome != Outcome::Measured)
    return Error::success();
  challenged.insert(recorded);
  if (Error error = challenge(index))
    return error;
  auto steps = expectedToOptional(
      parseJson<std::vector<Step>>((*record)->steps, "steps"));
  if (best == index && isKnown && steps)
    result.steps = *steps;
  return Error::success();
}

Error Session::play(Round round, const StopRequest &isOutOfTime) {
  std::deque<Proposal> queue;
  StringSet<> queued;
  for (Proposal &proposal : round.proposals) {
    Expected<std::string> whole = space.complete(proposal.schedule);
    if (whole) {
      if (!find(*whole) && queued.insert(*whole).second)
        queue.push_back({proposal.description, *whole});
    } else if (Error error =
                   add({{proposal.description,
                         makePrintable(proposal.schedule, 1 << 14)},
                        Outcome::Refused,
                        makePrintable(toString(whole.takeError()))})) {
      return error;
    }
  }
  int64_t end = result.usedTrials +
                std::min(round.mostTrials, options.trials - result.usedTrials);
  while (!queue.empty() && result.usedTrials < end && !isOutOfTime()) {
    auto done = bench.tryNext(queue, end - result.usedTrials);
    if (!done || isInterrupted())
      return done.takeError();
    for (Trial &trial : *done)
      if (Error error = add(std::move(trial)))
        return error;
  }
  return Error::success();
}

std::vector<size_t> Session::pickChallengers() {
  std::vector<size_t> picked;
  for (auto [index, trial] : enumerate(trials))
    if (index > 0 && trial.outcome == Outcome::Measured &&
        trial.seconds < benefitOfDoubt * trials[best].seconds &&
        challenged.insert(trial.schedule).second)
      picked.push_back(index);
  sort(picked, [&](size_t a, size_t b) {
    return trials[a].seconds < trials[b].seconds;
  });
  picked.resize(std::min(picked.size(), mostChallengers));
  return picked;
}

Error Session::reject(size_t index, Error reason) {
  Failure failure = takeFailure(std::move(reason));
  if (failure.kind == ErrorKind::Missing || isInterrupted())
    return make_error<Failure>(failure);
  Trial &trial = trials[index];
  trial.outcome =
      failure.kind == ErrorKind::Wrong ? Outcome::Wrong : Outcome::Refused;
  trial.fault = makePrintable(failure.text);
  trial.seconds = trial.share = 0;
  say("rejected " + trial.description + ": " + trial.fault);
  return records.addTrial(space.getDigest(), key.device, printJson(trial));
}

Error Session::challenge(ArrayRef<size_t> challengers) {
  if (challengers.empty())
    return Error::success();
  // Where nothing is measured, the times from elsewhere must be believed.
  if (!measures()) {
    if (trials[challengers.front()].seconds < trials[best].seconds)
      best = challengers.front();
    return Error::success();
  }
  std::vector<std::string> schedules;
  for (size_t index : challengers)
    schedules.push_back(trials[index].schedule);
  schedules.push_back(trials[best].schedule);
  Expected<std::vector<Timing>> timings = bench.compare(schedules);
  if (!timings && challengers.size() == 1)
    return reject(challengers.front(), timings.takeError());
  if (!timings) {
    consumeError(timings.takeError());
    for (size_t index : challengers)
      if (Error error = challenge(index))
        return error;
    return Error::success();
  }

  auto order = to_vector(seq(challengers.size()));
  sort(order, [&](size_t a, size_t b) {
    return (*timings)[a].median < (*timings)[b].median;
  });
  size_t holder = best;
  for (size_t at : order)
    if (best == holder && beats((*timings)[at], timings->back()))
      if (Error error =
              promote(challengers[at], timings->back(), (*timings)[at]))
        return error;
  return Error::success();
}

/// Makes a faster schedule the best, if the tester passes it.
Error Session::promote(size_t index, const Timing &before,
                       const Timing &after) {
  const Trial &trial = trials[index];
  const Signature &signature = result.sizes.signature;
  if (Error error =
          (options.tester ? *options.tester : *defaultTester)
              .test(*bench.getCandidate(trial.schedule, signature),
                    *bench.getCandidate(space.getHeuristic(), signature))) {
    Failure failure = takeFailure(std::move(error));
    error = make_error<Failure>(failure);
    return failure.kind == ErrorKind::Wrong ? reject(index, std::move(error))
                                            : std::move(error);
  }
  if (isInterrupted())
    return Error::success();
  result.bestSeconds *= after.median / before.median;
  result.steps.push_back({trial, before.median, after.median});
  best = index;
  say(formatv("new best, {0} against {1}: {2}",
              formatQuantity(after.median, "s"),
              formatQuantity(before.median, "s"), trial.description));
  return trial.schedule == recorded ? Error::success() : saveRecord();
}

Error Session::saveRecord() {
  std::optional<Record> record;
  if (best > 0)
    record = {trials[best].schedule, result.getSpeedup(),
              printJson(result.steps)};
  return records.replace(
      key, std::exchange(recorded, record ? record->schedule : ""), record);
}

Error Session::runRounds(Strategy &strategy, const StopRequest &isOutOfTime) {
  auto screen = [&](StringRef schedule) { return bench.screen(schedule); };
  auto remark = [&](StringRef text) { say(text); };
  for (int64_t rounds = options.rounds.value_or(options.trials);;) {
    result.ending = result.usedTrials >= options.trials ? "out of trials"
                    : result.usedRounds >= rounds       ? "out of rounds"
                    : isOutOfTime()                     ? "out of time"
                                                        : "";
    if (!result.ending.empty())
      return Error::success();
    Expected<std::optional<Round>> round =
        strategy.propose({space, trials, trials[best],
                          options.trials - result.usedTrials, screen, remark});
    if (!round && isOutOfTime()) {
      consumeError(round.takeError());
      continue;
    }
    if (!round || !*round) {
      result.ending = "out of proposals";
      return round.takeError();
    }
    ++result.usedRounds;
    if (Error error = play(std::move(**round), isOutOfTime))
      return error;
    if (Error error = challenge(pickChallengers()))
      return error;
  }
}

/// Times the winner against the heuristic afresh, since the measurement that
/// picked it favours it. They swap places too, which matters on a hot GPU.
Error Session::confirm() {
  if (!measures() || isInterrupted())
    return Error::success();
  if (best > 0) {
    auto timings = bench.compare({space.getHeuristic(), trials[best].schedule});
    if (!timings)
      return timings.takeError();
    result.heuristicSeconds = timings->front().median;
    result.bestSeconds = timings->back().median;
    if (!beats(timings->back(), timings->front())) {
      say("the gain did not hold when it was measured again");
      best = 0;
      result.steps.clear();
      result.bestSeconds = result.heuristicSeconds;
    }
  }
  return saveRecord();
}

void Session::conclude() {
  result.best = trials[best];
  for (const mlir::kgen::Choice &choice :
       cantFail(space.getChoices(result.best.schedule)).list())
    result.parameters[choice.name] = choice.value;
  if (isInterrupted())
    result.ending = "interrupted";
}

StopRequest getDeadline(const TuneOptions &options) {
  return [start = Clock::now(), seconds = options.seconds.value_or(INFINITY),
          isInterrupted = options.isInterrupted] {
    return (isInterrupted && isInterrupted()) ||
           Worker::Seconds(Clock::now() - start).count() > seconds;
  };
}

Error checkOptions(const TuneOptions &options) {
  if (options.trials < 0 || options.trials > mostTrials)
    return badInput("the trials must be from 0 to " + Twine(mostTrials));
  if (options.rounds.value_or(0) < 0 || !(options.seconds.value_or(0) >= 0))
    return badInput("the rounds and seconds must not be negative");
  if (!(options.trialSeconds > 0 && options.trialSeconds <= 86400))
    return badInput("a trial needs more than 0 and at most 86400 seconds");
  if (!is_contained({"", "gpu", "cpu", "none"}, options.device))
    return badInput("tuning needs the gpu or the cpu, not '" + options.device +
                    "'");
  if ((options.device == "none" || !options.target.empty()) &&
      !mlir::kgen::findTarget(options.target))
    return badInput("there is no target '" + options.target + "'");
  return Error::success();
}

static Expected<Space> createSpace(ModuleOp definition, const Setup &setup) {
  mlir::kgen::CompileOptions options;
  options.target = *mlir::kgen::findTarget(setup.target);
  options.target.multiprocessors = setup.multiprocessors;
  auto kernels = emit(definition, mlir::kgen::Artifact::Linalg, options);
  if (!kernels)
    return kernels.takeError();
  return Space::create(*kernels, options.target);
}

Expected<TuneResult> tune(ModuleOp definition, Strategy &strategy,
                          const TuneOptions &options) {
  auto started = Clock::now();
  StopRequest isOutOfTime = getDeadline(options);
  TuneResult result;
  if (Error error = checkOptions(options))
    return error;
  if (Error error = mlir::kgen::resolveSizes(definition).moveInto(result.sizes))
    return error;
  Expected<Records> records =
      Records::open(options.device == "none" ? "none" : options.records,
                    Records::Access::Write);
  if (!records)
    return records.takeError();

  std::unique_ptr<Worker> local = createTuningWorker(options.isInterrupted);
  Bench bench(
      options.workers.empty() ? std::vector{local.get()} : options.workers,
      json::Object{{"do", "open"},
                   {"definition", to_string(definition)},
                   {"device", options.device},
                   {"target", options.target},
                   {"inputs_path", makePrintable(options.inputs, PATH_MAX)},
                   {"seed", static_cast<int64_t>(options.seed)}},
      Worker::Seconds(options.trialSeconds));
  if (Error error = bench.open())
    return error;
  Expected<Space> space = createSpace(definition, bench.getSetup());
  if (!space)
    return space.takeError();
  result.device = bench.getSetup().device;
  result.target = space->getTarget();
  result.kernels = space->getDigest();
  if (!options.kernels.empty() && options.kernels != result.kernels)
    return badInput("the proposals are for another definition, other sizes, "
                    "another target or another version of KGen");

  Session session(options, bench, std::move(*space), std::move(*records),
                  getRecordKey(definition, result.device, result.target),
                  result);
  Error error = session.start();
  if (!error)
    error = session.runRounds(strategy, isOutOfTime);
  if (!error)
    error = session.confirm();
  // An interruption fails whatever was waiting.
  bool isInterrupted = options.isInterrupted && options.isInterrupted();
  if (error && (!isInterrupted || result.trials.empty()))
    return error;
  consumeError(std::move(error));
  session.conclude();
  result.usedSeconds = Worker::Seconds(Clock::now() - started).count();
  return result;
}

} // namespace kgen
