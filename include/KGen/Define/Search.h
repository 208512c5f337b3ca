// Finds operators like the one that a request describes, in KGen's library and
// in the user's folders and git repositories.

#ifndef KGEN_DEFINE_SEARCH_H
#define KGEN_DEFINE_SEARCH_H

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace kgen {

/// A definition, or a passage of code or prose. All of it is valid UTF-8.
struct Hit {
  /// Names it as a reference: the name of one of the library's, else the link.
  std::string id;
  std::string name, description;
  /// A few lines of `text`.
  std::string snippet;
  std::string link;
  std::string text;
  bool isDefinition = false;
};

struct SearchOptions {
  /// Folders and addresses of repositories. Each must be readable.
  std::vector<std::string> sources;
  /// A file that lists more, of which an unreadable one only gets a note. Empty
  /// for the one in `KGEN_SOURCES`, or else the user's own; or "none".
  std::string sourceList;
  /// The file that indexes the sources; empty for the user's own.
  std::string index;
  int64_t hits = 5;
  /// Ids to look up.
  std::vector<std::string> ids;
};

struct Found {
  /// The best first.
  std::vector<Hit> hits;
  /// Those of the ids that exist.
  std::vector<Hit> named;
  std::vector<std::string> notes;
};

/// Brings the index up to date, and searches it. If a source fails, `found`
/// still has the hits of the others.
llvm::Error findSimilar(llvm::StringRef request, const SearchOptions &options,
                        Found &found);

} // namespace kgen

#endif // KGEN_DEFINE_SEARCH_H
