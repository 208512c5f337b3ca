// All that `kgen-define` has to tell, as far as it got.

#ifndef KGEN_DEFINE_OUTCOME_H
#define KGEN_DEFINE_OUTCOME_H

#include "KGen/Define/Author.h"
#include "KGen/Define/Examiner.h"
#include "KGen/Define/Search.h"

namespace kgen {

struct Outcome {
  /// The user's own text.
  std::string request;
  std::vector<std::string> notes;
  std::vector<Hit> hits;
  /// The ids of what the model was shown.
  std::vector<std::string> references;
  /// model, library, file or lifted; empty if there is no definition.
  std::string origin;
  Authored authored;
  Exam exam;
};

/// The request and the hits.
void printHits(const Outcome &outcome, llvm::raw_ostream &os);

/// Everything else.
void printResult(const Outcome &outcome, llvm::raw_ostream &os);

/// `error` is empty on success.
void printJsonOutcome(const Outcome &outcome, llvm::StringRef error,
                      llvm::raw_ostream &os);

} // namespace kgen

#endif // KGEN_DEFINE_OUTCOME_H
