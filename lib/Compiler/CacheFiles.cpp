#include "CacheFiles.h"

#include "BuildId.h"
#include "KGen/Runtime/Archive.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::kgen;
namespace archive = ::kgen::archive;
namespace fs = llvm::sys::fs;

/// `llvm::pruneCache` touches only names that start with "llvmcache-".
constexpr StringLiteral kPrefix = "llvmcache-kgen-";

static std::string getPath(StringRef folder, StringRef key) {
  return (folder + "/" + kPrefix + key).str();
}

/// The build and a checksum.
static std::string getHeader(StringRef body) {
  archive::Writer header;
  header(getBuildId());
  header(llvm::xxh3_64bits(body));
  return header.bytes;
}

ProgramCache::Entry mlir::kgen::readCacheFile(StringRef folder, StringRef key) {
  std::string path = getPath(folder, key);
  if (folder.empty() || !llvm::all_of(key, llvm::isHexDigit) ||
      !fs::is_regular_file(path))
    return nullptr;
  // A mapped file would crash the process if someone cut it short.
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return nullptr;
  StringRef bytes = (*file)->getBuffer();
  archive::Reader read{bytes.substr(getHeader("").size())};
  if (!bytes.starts_with(getHeader(read.rest)))
    return nullptr;

  auto entry = std::make_shared<CachedProgram>();
  read(*entry);
  std::optional<Target> target = findTarget(entry->program.target.name);
  if (read.hasFailed || entry->key != key || !target)
    return nullptr;
  // The name that was read ends with the file's buffer.
  entry->program.target.name = target->name;
  return entry;
}

/// `replaceFile` would install signal handlers in the process that uses KGen.
void mlir::kgen::writeCacheFile(StringRef folder, const CachedProgram &entry) {
  std::string path = getPath(folder, entry.key);
  int descriptor = -1;
  SmallString<128> draft;
  // The files are code that will run, so they are for their owner alone.
  if (folder.empty() ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all) ||
      fs::createUniqueFile(path + ".%%%%%%%%", descriptor, draft, fs::OF_None,
                           fs::owner_read | fs::owner_write))
    return;
  archive::Writer body;
  body(entry);
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  stream << getHeader(body.bytes) << body.bytes;
  stream.close();
  if (stream.has_error() || fs::rename(draft, path))
    std::ignore = fs::remove(draft);
  stream.clear_error();

  llvm::CachePruningPolicy policy;
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizeBytes = ProgramCache::kMostBytesOnDisk;
  llvm::pruneCache(folder, policy);
}

std::vector<std::string> mlir::kgen::listCacheFiles(StringRef folder) {
  std::vector<std::string> keys;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end && !error;
       file.increment(error))
    if (StringRef name = llvm::sys::path::filename(file->path());
        name.consume_front(kPrefix))
      keys.push_back(name.str());
  return keys;
}

llvm::Error mlir::kgen::removeCacheFiles(StringRef folder) {
  for (const std::string &key : listCacheFiles(folder))
    if (std::error_code error = fs::remove(getPath(folder, key)))
      return ::kgen::badInput("cannot remove '" + getPath(folder, key) +
                              "': " + error.message());
  return llvm::Error::success();
}
