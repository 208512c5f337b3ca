// Asks a model for schedules, and lets only legal ones through.

#ifndef KGEN_TUNE_ADVISOR_H
#define KGEN_TUNE_ADVISOR_H

#include "KGen/Tune/Strategy.h"

namespace kgen {

/// One thing to try.
struct Task {
  std::string instruction;
  /// The choices to offer, such as "tile" and "stages"; if empty, all.
  std::vector<llvm::StringRef> families = {};
  /// Whether a schedule that has been tried, and was right, will do.
  bool mayRepeat = false;
};

class Advisor {
public:
  Advisor(ChatModel &model, AdviceOptions options)
      : model(&model), options(options) {}

  /// Up to `count` schedules that are legal and untried. Getting none earns a
  /// remark; it fails only if the model cannot be reached.
  llvm::Expected<std::vector<Proposal>>
  propose(const TuneProgress &progress, const Task &task, int64_t count);

  /// Up to `count` tasks; none if the model sees nothing left to gain.
  llvm::Expected<std::vector<Task>> plan(const TuneProgress &progress,
                                         int64_t count);

private:
  ChatModel *model;
  AdviceOptions options;
};

} // namespace kgen

#endif // KGEN_TUNE_ADVISOR_H
