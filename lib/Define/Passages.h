// Cuts a file into the pieces that a search can find.

#ifndef KGEN_DEFINE_PASSAGES_H
#define KGEN_DEFINE_PASSAGES_H

#include "llvm/ADT/StringSet.h"

#include <string>
#include <vector>

namespace kgen {

struct Passage {
  /// Counts from 1; 0 for a definition, which is a whole file.
  int64_t line = 0;
  std::string name, description, keywords, text;
  /// What is searched besides the name, description and keywords.
  std::string body;
};

/// Whether a file of this name may hold definitions, code or prose.
bool isSearchable(llvm::StringRef path);

/// Gives a definition whole, other JSON not at all, and anything else in pieces
/// of about one function each.
std::vector<Passage> getPassages(llvm::StringRef path, llvm::StringRef text);

/// The few lines of `body` that have the most of `terms`.
std::string getSnippet(llvm::StringRef body, const llvm::StringSet<> &terms);

} // namespace kgen

#endif // KGEN_DEFINE_PASSAGES_H
