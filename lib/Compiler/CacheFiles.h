// The cache's folder. It has a file for each program, which is renamed into
// place whole and carries a checksum, so it needs no lock.

#ifndef KGEN_COMPILER_CACHEFILES_H
#define KGEN_COMPILER_CACHEFILES_H

#include "KGen/Compiler/Cache.h"

namespace mlir::kgen {

/// Null if the file is absent, damaged, or from another build.
ProgramCache::Entry readCacheFile(StringRef folder, StringRef key);

/// Does nothing if it cannot.
void writeCacheFile(StringRef folder, const CachedProgram &entry);

/// The keys that the files' names give.
std::vector<std::string> listCacheFiles(StringRef folder);

llvm::Error removeCacheFiles(StringRef folder);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CACHEFILES_H
