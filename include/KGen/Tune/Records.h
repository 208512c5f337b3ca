// What tuning has found, kept in an SQLite file. Every change is one
// transaction, so the file outlives a killed tuner and serves several at once.

#ifndef KGEN_TUNE_RECORDS_H
#define KGEN_TUNE_RECORDS_H

#include "KGen/Compiler/Compiler.h"
#include "KGen/Support/Database.h"

namespace kgen {

struct RecordKey {
  /// A digest of the definition without its sizes.
  std::string definition;
  /// The axes that are compiled in, and the `dynamic` ones, as "M=8 N=16".
  std::string sizes, dynamicSizes;
  std::string device;
};

/// The key of a definition at the sizes that were last resolved in it.
RecordKey getRecordKey(mlir::ModuleOp definition, llvm::StringRef deviceName,
                       const mlir::kgen::Target &target);

/// A schedule that beat the heuristic's.
struct Record {
  std::string schedule;
  double speedup = 1;
  /// The steps that led to it, as JSON.
  std::string steps;
};

class Records {
public:
  enum class Access { Read, Write };

  /// Opens the file at `path`; if that is empty, the one in `KGEN_RECORDS`, or
  /// else the user's own. "none", or an absent file that is only to be read,
  /// gives empty records that are kept nowhere.
  static llvm::Expected<Records> open(llvm::StringRef path, Access access);

  /// Empty if the records are kept nowhere.
  llvm::StringRef getPath() const { return database.getPath(); }

  /// Prefers the record for the key's own dynamic sizes, but takes any.
  llvm::Expected<std::optional<Record>> find(const RecordKey &key);

  /// Removes the key's record if its schedule is `superseded`. Then stores
  /// `record`, unless another tuner has left one with a greater speedup.
  llvm::Error replace(const RecordKey &key, llvm::StringRef superseded,
                      const std::optional<Record> &record);

  /// Trials are JSON. They are filed under a digest of the kernels that they
  /// ran, so that they lapse when the compiler forms other kernels.
  llvm::Error addTrial(llvm::StringRef kernels, llvm::StringRef device,
                       llvm::StringRef trial);
  /// An empty `device` stands for the one with the latest trial.
  llvm::Expected<std::vector<std::string>> getTrials(llvm::StringRef kernels,
                                                     llvm::StringRef device);

private:
  Database database;
};

/// Gives `options` the recorded schedule, unless they have a schedule already,
/// and says whether it did. A record that cannot be read, or no longer applies,
/// gets a remark and leaves the choice to the heuristic.
bool applyRecord(mlir::ModuleOp definition, const Device &device,
                 mlir::kgen::CompileOptions &options,
                 llvm::StringRef path = "");

/// A short name for a text, the same on every machine.
std::string getDigest(llvm::StringRef text);

} // namespace kgen

#endif // KGEN_TUNE_RECORDS_H
