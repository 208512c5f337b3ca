#include "KGen/Compiler/Cache.h"

#include "BuildId.h"
#include "CacheFiles.h"
#include "CodeGen.h"
#include "CudaToolkit.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Runtime/Archive.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <map>

using namespace mlir;
using namespace mlir::kgen;
namespace archive = ::kgen::archive;
using llvm::Error;
using llvm::Expected;
using Entry = ProgramCache::Entry;

std::string mlir::kgen::getCacheKey(ModuleOp definition,
                                    const CompileOptions &options) {
  // Places are no part of the code, but warnings name them.
  std::string text;
  llvm::raw_string_ostream os(text);
  definition.print(os, OpPrintingFlags().enableDebugInfo().useLocalScope());

  archive::Writer write;
  write(getBuildId());
  write(options.target.isGpu ? identifyToolkit() : identifyHost());
  write(options);
  write(text);
  return llvm::toHex(
      llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(write.bytes)),
      /*LowerCase=*/true);
}

std::string ProgramCache::getDefaultFolder() {
  if (std::optional<std::string> chosen =
          llvm::sys::Process::GetEnv("KGEN_CACHE_DIR"))
    return *chosen;
  SmallString<128> root;
  return llvm::sys::path::cache_directory(root)
             ? (root + "/kgen/programs").str()
             : "";
}

Entry ProgramCache::recall(StringRef key) {
  auto found = llvm::find_if(
      recent, [&](const Entry &entry) { return entry->key == key; });
  if (found == recent.end())
    return nullptr;
  std::rotate(found, std::next(found), recent.end());
  return recent.back();
}

void ProgramCache::remember(const Entry &entry) {
  if (!recall(entry->key))
    recent.push_back(entry);
  if (recent.size() > kMostInMemory)
    recent.erase(recent.begin());
}

Expected<Entry> ProgramCache::readOrCompile(const std::string &key,
                                            ModuleOp definition,
                                            const CompileOptions &options) {
  if (Entry entry = readCacheFile(folder, key)) {
    std::scoped_lock lock(mutex);
    ++statistics.diskHits;
    return entry;
  }
  auto entry = std::make_shared<CachedProgram>();
  entry->key = key;
  for (OperatorOp op : definition.getOps<OperatorOp>())
    entry->name = op.getName();
  CompileOptions listening = options;
  listening.onWarning = [&](StringRef text) {
    entry->warnings.push_back(text.str());
  };
  if (Error error =
          mlir::kgen::compile(definition, listening).moveInto(entry->program))
    return error;
  writeCacheFile(folder, *entry);
  std::scoped_lock lock(mutex);
  ++statistics.compilations;
  return entry;
}

Expected<Entry> ProgramCache::compile(ModuleOp definition,
                                      const CompileOptions &options) {
  std::string key = getCacheKey(definition, options);
  std::unique_lock lock(mutex);
  finished.wait(lock, [&] { return !underWay.contains(key); });
  Entry entry = recall(key);
  if (entry) {
    ++statistics.memoryHits;
  } else {
    underWay.insert(key);
    lock.unlock();
    Error error = readOrCompile(key, definition, options).moveInto(entry);
    lock.lock();
    underWay.erase(key);
    finished.notify_all();
    if (error)
      return error;
    remember(entry);
  }
  lock.unlock();
  if (options.onWarning)
    llvm::for_each(entry->warnings, options.onWarning);
  return entry;
}

Entry ProgramCache::get(StringRef key) {
  std::scoped_lock lock(mutex);
  Entry entry = recall(key);
  return entry ? entry : readCacheFile(folder, key);
}

void ProgramCache::list(function_ref<void(const CachedProgram &)> visit) const {
  std::map<std::string, Entry> entries;
  for (std::string &key : listCacheFiles(folder))
    entries[std::move(key)] = nullptr;
  {
    std::scoped_lock lock(mutex);
    for (const Entry &entry : recent)
      entries[entry->key] = entry;
  }
  for (const auto &[key, known] : entries)
    if (Entry entry = known ? known : readCacheFile(folder, key))
      visit(*entry);
}

Error ProgramCache::clear() {
  std::scoped_lock lock(mutex);
  recent.clear();
  return removeCacheFiles(folder);
}

CacheStatistics ProgramCache::getStatistics() const {
  std::scoped_lock lock(mutex);
  return statistics;
}
