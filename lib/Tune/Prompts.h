// What a model is told. Whatever stays the same comes first, for the sake of
// the servers' prompt caches.

#ifndef KGEN_TUNE_PROMPTS_H
#define KGEN_TUNE_PROMPTS_H

#include "KGen/Tune/Strategy.h"

namespace kgen {

using ChoiceList = llvm::ArrayRef<mlir::kgen::Choice>;

/// Asks for `count` sets of changes to some of the best schedule's choices.
Chat askForChanges(const TuneProgress &progress, ChoiceList choices,
                   llvm::StringRef instruction, int64_t count);

/// Asks for `count` schedules in Transform IR.
Chat askForTransform(const TuneProgress &progress, llvm::StringRef instruction,
                     int64_t count);

Chat askForPlan(const TuneProgress &progress, ChoiceList choices,
                int64_t count);

} // namespace kgen

#endif // KGEN_TUNE_PROMPTS_H
