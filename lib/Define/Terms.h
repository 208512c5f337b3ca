// Turns prose and identifiers into terms for the full-text index, so that
// "LayerNorm", "layer_norm", "layernorm" and "layer normalisation" meet.

#ifndef KGEN_DEFINE_TERMS_H
#define KGEN_DEFINE_TERMS_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace kgen {

/// The words of `text` in lower case, with identifiers taken apart, and without
/// those that say nothing about an operator.
std::vector<std::string> getWords(llvm::StringRef text);

/// The usual word for each word's meaning, and the compound of each two
/// neighbours. They consist of letters and digits.
std::vector<std::string> getTerms(llvm::StringRef text);

} // namespace kgen

#endif // KGEN_DEFINE_TERMS_H
