// Keeps compiled programs in memory and on disk, so that each is compiled once.

#ifndef KGEN_COMPILER_CACHE_H
#define KGEN_COMPILER_CACHE_H

#include "KGen/Compiler/Compiler.h"
#include "llvm/ADT/StringSet.h"

#include <condition_variable>
#include <mutex>

namespace mlir::kgen {

struct CachedProgram {
  std::string key;
  /// The operator's name.
  std::string name;
  Program program;
  /// What the compiler warned of.
  std::vector<std::string> warnings;
};

/// How `ProgramCache::compile` has come by its programs.
struct CacheStatistics {
  int64_t memoryHits = 0;
  int64_t diskHits = 0;
  int64_t compilations = 0;
};

/// A hash, in hexadecimal, of all that decides what `compile` makes: the
/// definition with its sizes and places, the options, the build of KGen, and
/// the host's processor or the CUDA toolkit.
std::string getCacheKey(ModuleOp definition, const CompileOptions &options);

/// Threads may share a cache, and processes a folder. A file that cannot be
/// written, or is damaged, only costs a compilation.
class ProgramCache {
public:
  using Entry = std::shared_ptr<const CachedProgram>;

  /// Past these, the entries that have been unused for longest go.
  static constexpr size_t kMostInMemory = 256;
  static constexpr uint64_t kMostBytesOnDisk = uint64_t{1} << 30;

  /// `KGEN_CACHE_DIR`, or else `kgen/programs` in the user's cache folder.
  static std::string getDefaultFolder();

  /// With an empty `folder` it stays in memory.
  explicit ProgramCache(std::string folder = getDefaultFolder())
      : folder(std::move(folder)) {}

  const std::string &getFolder() const { return folder; }

  /// Compiles a definition unless its program is here, or another thread is
  /// compiling it. Either way `options.onWarning` hears its warnings.
  llvm::Expected<Entry> compile(ModuleOp definition,
                                const CompileOptions &options);

  /// Null if there is no such program.
  Entry get(StringRef key);

  /// Visits each program that this build of KGen can use, in order of key.
  void list(function_ref<void(const CachedProgram &)> visit) const;

  /// Removes every program, those of other builds too, and no other file.
  llvm::Error clear();

  CacheStatistics getStatistics() const;

private:
  /// Both expect the mutex to be held.
  Entry recall(StringRef key);
  void remember(const Entry &entry);

  llvm::Expected<Entry> readOrCompile(const std::string &key,
                                      ModuleOp definition,
                                      const CompileOptions &options);

  std::string folder;
  mutable std::mutex mutex;
  /// The last is the one used most recently.
  std::vector<Entry> recent;
  llvm::StringSet<> underWay;
  std::condition_variable finished;
  CacheStatistics statistics;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CACHE_H
