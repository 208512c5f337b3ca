// Compiling in the background from C, and the process's cache of programs,
// which `kgen_operator_create` goes through.

#ifndef KGEN_CAPI_SERVICE_H
#define KGEN_CAPI_SERVICE_H

#include "KGen/CAPI/Pending.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kgen_service kgen_service;

/// 0 threads means one for each core.
kgen_service *kgen_service_create(uint32_t threads);

/// Cancels every compilation, and waits for the threads.
void kgen_service_destroy(kgen_service *service);

/// Starts compiling into the cache, where `kgen_operator_create` will find the
/// program.
kgen_status kgen_service_submit(kgen_service *service,
                                kgen_definition *definition,
                                const kgen_options *options,
                                kgen_pending **result);

typedef struct {
  const char *key;
  const char *name;
  const char *target;
  const char *schedule;
  /// A cubin, or an object file.
  const void *code;
  int64_t code_bytes;
} kgen_cached_program;

/// The program lives only during the call.
typedef void kgen_cache_visitor(const kgen_cached_program *program, void *data);

/// Visits the program with this key, if there is one.
void kgen_cache_get(const char *key, kgen_cache_visitor *visit, void *data);
void kgen_cache_list(kgen_cache_visitor *visit, void *data);
kgen_status kgen_cache_clear(void);

/// Empty if the cache stays in memory.
const char *kgen_cache_get_folder(void);

typedef struct {
  int64_t memory_hits, disk_hits, compilations;
} kgen_cache_statistics;

void kgen_cache_get_statistics(kgen_cache_statistics *result);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_SERVICE_H
