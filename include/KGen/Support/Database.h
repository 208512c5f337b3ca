// An SQLite file that several processes may use at once.

#ifndef KGEN_SUPPORT_DATABASE_H
#define KGEN_SUPPORT_DATABASE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <memory>

struct sqlite3;

namespace kgen {

class Database {
public:
  /// What tells one kind of file from all others. The texts must outlive it.
  struct Format {
    /// A plural for messages, such as "tuning records".
    llvm::StringRef contents;
    int applicationId = 0, version = 0;
    /// The statements that create the tables.
    llvm::StringRef tables;
  };
  using Rows = std::vector<std::vector<std::string>>;

  /// Creates the file and its folder, but no tables. An empty path gives a
  /// database in memory.
  static llvm::Expected<Database> open(llvm::StringRef path,
                                       const Format &format);

  /// Absolute, or empty.
  llvm::StringRef getPath() const { return path; }

  /// False for an empty file. Any other of another format is an error.
  llvm::Expected<bool> hasTables();
  /// Does nothing if the tables are there.
  llvm::Error createTables();

  /// Runs one statement, with a text for each `?`. NULL comes back as "".
  llvm::Expected<Rows> query(llvm::StringRef statement,
                             llvm::ArrayRef<llvm::StringRef> arguments = {});

  /// Keeps all of the changes that `body` makes, or none if it fails.
  llvm::Error transact(llvm::function_ref<llvm::Error()> body);

private:
  llvm::Error describeFailure() const;

  std::string path;
  Format format;
  std::shared_ptr<sqlite3> handle;
};

} // namespace kgen

#endif // KGEN_SUPPORT_DATABASE_H
