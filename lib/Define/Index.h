// The full-text index of the sources' passages, and its ranking.

#ifndef KGEN_DEFINE_INDEX_H
#define KGEN_DEFINE_INDEX_H

#include "KGen/Define/Search.h"
#include "KGen/Support/Database.h"
#include "Sources.h"

namespace kgen {

class Index {
public:
  /// An empty path gives an index in memory.
  static llvm::Expected<Index> open(llvm::StringRef path);

  /// Other processes wait until `body` is done, and see all of its changes or
  /// none.
  llvm::Error transact(llvm::function_ref<llvm::Error()> body) {
    return database.transact(body);
  }

  /// Forgets every other source.
  llvm::Error keepOnly(llvm::ArrayRef<std::string> sources);

  struct State {
    std::string version, note;
  };

  /// As of the source's last update, if it had one.
  llvm::Expected<std::optional<State>> getState(llvm::StringRef source);

  /// Reads the documents that are new or changed, and forgets all others.
  llvm::Error update(llvm::StringRef source, llvm::StringRef version,
                     const Listing &listing);

  /// The best hits. Definitions get half of the places at least.
  llvm::Expected<std::vector<Hit>> rank(llvm::StringRef request, size_t count);

  llvm::Expected<std::optional<Hit>> find(llvm::StringRef id);

private:
  llvm::Error add(llvm::StringRef source, const Document &document);

  Database database;
};

} // namespace kgen

#endif // KGEN_DEFINE_INDEX_H
