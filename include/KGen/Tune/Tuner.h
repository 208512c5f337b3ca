// The tuning loop: a strategy proposes, workers compile, check and time, and
// what beats the best so far is tested and recorded.

#ifndef KGEN_TUNE_TUNER_H
#define KGEN_TUNE_TUNER_H

#include "KGen/Frontend/Frontend.h"
#include "KGen/Tune/Strategy.h"
#include "KGen/Tune/Tester.h"

namespace kgen {

struct TuneOptions {
  /// "gpu", "cpu", or empty for the GPU if there is one. With "none",
  /// schedules are only proposed for `target`, and nothing is recorded.
  std::string device;
  /// Empty for the device's own.
  std::string target;
  /// A safetensors file to time on; if empty, values are drawn from `seed`.
  std::string inputs;
  uint64_t seed = 0;

  /// The budgets of this run. Refused schedules use up no trial. With no limit
  /// of rounds, there are at most as many as trials.
  int64_t trials = 24;
  std::optional<int64_t> rounds;
  std::optional<double> seconds;
  /// A schedule that takes longer to compile, check or time counts as wrong.
  double trialSeconds = 120;

  /// As `Records::open` takes it.
  std::string records;
  /// Starts from the recorded schedule, and repeats no recorded trial.
  bool resumes = true;
  /// A schedule to try first, if any.
  std::string start;
  /// Trials to take as done, besides the recorded ones.
  std::vector<Trial> earlier;
  /// If not empty, the digest that the kernels must have.
  std::string kernels;

  /// If empty, a child process on this machine.
  std::vector<Worker *> workers;
  /// If null, the default one.
  Tester *tester = nullptr;
  /// Ends the run at once, with the best so far.
  StopRequest isInterrupted;
  /// Hears a line for each thing that happens.
  std::function<void(llvm::StringRef)> onProgress;
};

/// One schedule's win over the best before it, timed in turns.
struct Step : Proposal {
  double oldSeconds = 0, newSeconds = 0;
};

llvm::json::Value toJSON(const Step &step);
bool fromJSON(const llvm::json::Value &, Step &, llvm::json::Path);

struct TuneResult {
  mlir::kgen::ResolvedSizes sizes;
  std::string device;
  mlir::kgen::Target target;
  /// As in `Space::getDigest`.
  std::string kernels;

  /// The heuristic's, unless another beat it beyond the noise.
  Trial best;
  mlir::kgen::Changes parameters;
  /// From the last time that the two were timed in turns.
  double heuristicSeconds = 0, bestSeconds = 0;
  std::vector<Step> steps;
  /// As in `TuneProgress`.
  std::vector<Trial> trials;

  /// What this run used, and why it ended.
  int64_t usedTrials = 0, usedRounds = 0;
  double usedSeconds = 0;
  std::string ending;

  double getSpeedup() const {
    return bestSeconds > 0 ? heuristicSeconds / bestSeconds : 1;
  }
};

/// Tunes at the sizes that were last resolved in `definition`. After a failure
/// the records still hold the best so far.
llvm::Expected<TuneResult> tune(mlir::ModuleOp definition, Strategy &strategy,
                                const TuneOptions &options);

/// True once `options` are interrupted, or their seconds have passed from now.
StopRequest getDeadline(const TuneOptions &options);

/// Refuses budgets and devices that `tune` would.
llvm::Error checkOptions(const TuneOptions &options);

/// `baseline` names what took `heuristicSeconds`.
void printReport(const TuneResult &result, llvm::raw_ostream &os,
                 llvm::StringRef baseline = "the heuristic");
llvm::json::Value toJSON(const TuneResult &result);

/// A worker in a child process, which is `kgen-tune` with this flag and so
/// calls `serveTuner`.
std::unique_ptr<Worker> createTuningWorker(StopRequest shouldStop = nullptr);
constexpr llvm::StringLiteral workerFlag = "--serve-parent";
[[noreturn]] void serveTuner();

} // namespace kgen

#endif // KGEN_TUNE_TUNER_H
