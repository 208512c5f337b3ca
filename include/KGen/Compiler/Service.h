// Compiles in the background, through a cache.

#ifndef KGEN_COMPILER_SERVICE_H
#define KGEN_COMPILER_SERVICE_H

#include "KGen/Compiler/Cache.h"
#include "KGen/Runtime/Pending.h"
#include "llvm/Support/ThreadPool.h"

#include <atomic>

namespace mlir::kgen {

/// Any thread may submit.
class CompileService {
public:
  using Job = std::shared_ptr<::kgen::Pending<ProgramCache::Entry>>;

  /// `cache` must outlive it. 0 threads means one for each core.
  explicit CompileService(ProgramCache &cache, unsigned threads = 0)
      : cache(cache), pool(llvm::hardware_concurrency(threads)) {}

  /// Cancels every job, and waits for the threads.
  ~CompileService() { isClosing = true; }

  /// Returns at once, and needs neither the module nor its context after that.
  /// The callbacks of `options` run on another thread. A job that is cancelled
  /// stops before its next stage.
  Job submit(ModuleOp definition, CompileOptions options);

private:
  ProgramCache &cache;
  std::atomic<bool> isClosing = false;
  llvm::StdThreadPool pool;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_SERVICE_H
