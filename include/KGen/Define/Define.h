// From a request in words to a definition that has been checked.

#ifndef KGEN_DEFINE_DEFINE_H
#define KGEN_DEFINE_DEFINE_H

#include "KGen/Define/Outcome.h"

namespace kgen {

/// Refuses a request that is empty or too long.
llvm::Error checkRequest(llvm::StringRef request);

/// The hits that the user's `picks` name, each by its id or its place among the
/// hits. No picks mean the best few, and "none" means none.
llvm::Expected<std::vector<Hit>>
pickReferences(llvm::ArrayRef<std::string> picks, const Found &found);

/// Has the model write `outcome.request`'s definition. The brief gives only the
/// rounds, and who hears of them.
llvm::Error defineByModel(ChatModel &model, Brief brief,
                          llvm::ArrayRef<Hit> references, Examiner &examiner,
                          Outcome &outcome);

/// Takes the first of the hits' definitions that passes the examiner's checks.
llvm::Error defineByLibrary(llvm::ArrayRef<Hit> hits, Examiner &examiner,
                            Outcome &outcome);

} // namespace kgen

#endif // KGEN_DEFINE_DEFINE_H
