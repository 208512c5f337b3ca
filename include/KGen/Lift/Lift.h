// From a naive CUDA kernel to a definition that agrees with it, and on to a
// tuned kernel. docs/cuda.md describes it.

#ifndef KGEN_LIFT_LIFT_H
#define KGEN_LIFT_LIFT_H

#include "KGen/Define/Outcome.h"
#include "KGen/Lift/Options.h"
#include "KGen/Tune/Tuner.h"

namespace kgen {

struct LiftOptions {
  CudaSource source;
  /// A definition's JSON, to take in place of lifting one. It too is compared.
  std::string definition;
  /// Is asked if the kernel cannot be lifted by rule. It may be null.
  ChatModel *model = nullptr;
  /// The most definitions to ask it for, and how often a rewrite is sent back.
  int64_t rounds = Brief().rounds, repairs = AdviceOptions().repairs;

  /// Skips lifting.
  bool asSource = false;
  /// The values to try for each macro, when tuning as source.
  std::map<std::string, std::vector<std::string>> macros;
};

/// Fills in the origin, the definition, the checks and the notes, also if it
/// fails. Of `run`, only the device, seed, time limit and hooks count.
llvm::Error liftKernel(const LiftOptions &options, const TuneOptions &run,
                       Outcome &outcome);

struct TunedKernel {
  /// lifted, model, file or source.
  std::string origin;
  /// Empty for a kernel that was tuned as source.
  std::string definition;
  /// For such a kernel, the schedules here are CUDA, and the user's own stands
  /// where the heuristic's would.
  TuneResult tuning;
  /// The time of the user's kernel, or 0 if it took too long; and how it ran.
  double originalSeconds = 0;
  std::string original;
  std::vector<Check> checks;
  std::vector<std::string> notes;

  /// Over the user's kernel, or 0.
  double getSpeedup() const;
};

using DefinitionTuner =
    llvm::function_ref<llvm::Expected<TuneResult>(mlir::ModuleOp)>;

/// Hands the kernel's definition to `tuneDefinition`, or if none can be had,
/// tunes its source within the budgets of `run`.
llvm::Expected<TunedKernel> tuneKernel(const LiftOptions &options,
                                       const TuneOptions &run,
                                       DefinitionTuner tuneDefinition);

void printReport(const TunedKernel &result, llvm::raw_ostream &os);
llvm::json::Value toJSON(const TunedKernel &result);

/// With this as its only argument, `kgen-tune` calls `serveLifter`.
constexpr llvm::StringLiteral lifterFlag = "--serve-lifter";
[[noreturn]] void serveLifter();

} // namespace kgen

#endif // KGEN_LIFT_LIFT_H
