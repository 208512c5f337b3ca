// What to try next. A strategy only proposes: the tuner compiles, checks and
// times, so that no strategy can make a wrong or slower kernel win.

#ifndef KGEN_TUNE_STRATEGY_H
#define KGEN_TUNE_STRATEGY_H

#include "KGen/Model/Chat.h"
#include "KGen/Tune/Space.h"
#include "KGen/Tune/Trial.h"

namespace kgen {

/// Where tuning stands.
struct TuneProgress {
  const Space &space;
  /// The heuristic's comes first, then those of earlier runs and of this one.
  llvm::ArrayRef<Trial> trials;
  const Trial &best;
  int64_t trialsLeft;
  /// Compiles a schedule without running it, and fails if it is refused.
  llvm::function_ref<llvm::Error(llvm::StringRef)> screen;
  /// Tells the user something.
  llvm::function_ref<void(llvm::StringRef)> remark;

  /// The trial of a schedule that `Space::complete` gave, or null.
  const Trial *find(llvm::StringRef schedule) const;
};

struct Round {
  /// The most promising first. Any that were tried before are skipped.
  std::vector<Proposal> proposals;
  /// The round ends after so many trials. Later proposals are spares, for when
  /// the compiler refuses some.
  int64_t mostTrials = INT64_MAX;
};

class Strategy {
public:
  virtual ~Strategy() = default;

  /// Gives no round once it has nothing more to try.
  virtual llvm::Expected<std::optional<Round>>
  propose(const TuneProgress &progress) = 0;
};

/// How a model is asked for schedules.
struct AdviceOptions {
  /// Asks for Transform IR, and not for JSON that changes choices.
  bool wantsTransform = false;
  /// How often a rejected answer is sent back.
  int64_t repairs = 2;
};

/// Reads "json" or "transform".
llvm::Expected<AdviceOptions> getAdviceOptions(llvm::StringRef answer,
                                               int64_t repairs);

struct StrategyOptions {
  /// `search`, `sweep`, `autonomous`, `explicit` or `one-prompt`. If empty,
  /// `autonomous` with a model and `search` without.
  std::string name;
  uint64_t seed = 0;
  AdviceOptions advice;
  /// In words; they replace the steps of `explicit`.
  std::vector<std::string> steps;
};

/// `model` may be null, and must outlive the result.
llvm::Expected<std::unique_ptr<Strategy>>
createStrategy(const StrategyOptions &options, ChatModel *model);

/// Tries these in one round.
std::unique_ptr<Strategy> createListStrategy(std::vector<Proposal> proposals);

} // namespace kgen

#endif // KGEN_TUNE_STRATEGY_H
