// A folder with one JSON file for each run. A file is replaced whole or not at
// all, so several servers may share the folder.

#ifndef KGEN_SERVE_HISTORY_H
#define KGEN_SERVE_HISTORY_H

#include "llvm/Support/JSON.h"

namespace kgen::serve {

class History {
public:
  /// Of a record's format.
  static constexpr int64_t version = 1;

  /// Creates the folder if need be. With an empty path, nothing is kept.
  static llvm::Expected<History> open(llvm::StringRef folder);

  /// The oldest first. A file that is damaged or of another version gets a
  /// warning, and is left as it is.
  std::vector<llvm::json::Object> load() const;
  llvm::Error save(llvm::json::Object record) const;
  llvm::Error remove(llvm::StringRef id) const;

private:
  explicit History(llvm::StringRef folder) : folder(folder) {}
  std::string getPath(llvm::StringRef id) const;

  std::string folder;
};

} // namespace kgen::serve

#endif // KGEN_SERVE_HISTORY_H
