#include "KGen/CAPI/Service.h"

#include "Internal.h"
#include "KGen/Compiler/Service.h"

using namespace kgen::capi;
using namespace mlir::kgen;
using llvm::Expected;

struct kgen_service : CompileService {
  using CompileService::CompileService;
};

ProgramCache &kgen::capi::getCache() {
  // Never destroyed, since other threads may use it while the process exits.
  static auto *const cache = new ProgramCache;
  return *cache;
}

kgen_service *kgen_service_create(uint32_t threads) {
  return new kgen_service(getCache(), threads);
}

void kgen_service_destroy(kgen_service *service) { delete service; }

kgen_status kgen_service_submit(kgen_service *service,
                                kgen_definition *definition,
                                const kgen_options *options,
                                kgen_pending **result) {
  std::scoped_lock lock(definition->mutex);
  Expected<Request> request = Request::create(*definition, *options);
  if (!request)
    return report(request.takeError());
  Expected<CompileOptions> chosen = request->prepare();
  if (!chosen)
    return report(chosen.takeError());
  *result = new kgen_pending{service->submit(*request->module, *chosen), {}};
  return KGEN_OK;
}

static void show(const CachedProgram &cached, kgen_cache_visitor *visit,
                 void *data) {
  const Program &program = cached.program;
  std::string target = program.target.name.str();
  kgen_cached_program view{cached.key.c_str(),  cached.name.c_str(),
                           target.c_str(),      program.schedule.c_str(),
                           program.code.data(), std::ssize(program.code)};
  visit(&view, data);
}

void kgen_cache_get(const char *key, kgen_cache_visitor *visit, void *data) {
  if (ProgramCache::Entry entry = getCache().get(key))
    show(*entry, visit, data);
}

void kgen_cache_list(kgen_cache_visitor *visit, void *data) {
  getCache().list([&](const CachedProgram &each) { show(each, visit, data); });
}

kgen_status kgen_cache_clear() { return report(getCache().clear()); }

const char *kgen_cache_get_folder() { return getCache().getFolder().c_str(); }

void kgen_cache_get_statistics(kgen_cache_statistics *result) {
  CacheStatistics counts = getCache().getStatistics();
  *result = {counts.memoryHits, counts.diskHits, counts.compilations};
}
