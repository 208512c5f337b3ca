// One schedule that was tried, and what became of it.

#ifndef KGEN_TUNE_TRIAL_H
#define KGEN_TUNE_TRIAL_H

#include "llvm/Support/JSON.h"

namespace kgen {

struct Proposal {
  /// For people, and for a model that reads of it later.
  std::string description;
  /// A kernel that it leaves out gets the heuristic's sequence.
  std::string schedule;
};

/// What one kernel takes of the device. Figures that it lacks are 0.
struct KernelUse {
  std::string name;
  int64_t blocks = 0, threads = 0, sharedBytes = 0;
  int64_t registers = 0, spillBytes = 0;
  /// The work items over those that run at once.
  double waves = 0;
};

struct Trial : Proposal {
  enum class Outcome {
    /// Legal, and not run.
    Proposed,
    /// By the compiler.
    Refused,
    /// It compiles to the code of an earlier trial.
    Duplicate,
    /// It gave a wrong result or an impossible time, or crashed, or hung.
    Wrong,
    Measured
  };

  Outcome outcome = Outcome::Proposed;
  /// Why it is refused or wrong.
  std::string fault;
  double seconds = 0;
  /// Of the device's arithmetic or memory rate, whichever binds; 0 if unknown.
  double share = 0;
  std::vector<KernelUse> kernels;

  /// Whether it uses up one of a budget's trials.
  bool counts() const {
    return outcome != Outcome::Refused && outcome != Outcome::Duplicate;
  }
};

/// The outcome in one line, such as "12.8 us, 58% of the limit; 168 registers".
std::string describeOutcome(const Trial &trial);

llvm::json::Value toJSON(const KernelUse &kernel);
llvm::json::Value toJSON(const Trial &trial);
bool fromJSON(const llvm::json::Value &, KernelUse &, llvm::json::Path);
bool fromJSON(const llvm::json::Value &, Proposal &, llvm::json::Path);
bool fromJSON(const llvm::json::Value &, Trial &, llvm::json::Path);

} // namespace kgen

#endif // KGEN_TUNE_TRIAL_H
