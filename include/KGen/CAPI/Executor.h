// Running operators from C without blocking, in batches and in graphs. The C++
// classes in KGen/Runtime/Executor.h and TaskGraph.h give the details.

#ifndef KGEN_CAPI_EXECUTOR_H
#define KGEN_CAPI_EXECUTOR_H

#include "KGen/CAPI/Pending.h"

#ifdef __cplusplus
extern "C" {
#endif

/// An operator with its arguments, but no workspace.
typedef struct kgen_call kgen_call;

/// `arguments` are as in `kgen_operator_run`. Whatever is given the call keeps
/// its own copy of it.
kgen_status kgen_call_create(const kgen_operator *op,
                             const kgen_argument *arguments,
                             kgen_call **result);
void kgen_call_destroy(kgen_call *call);

typedef struct kgen_executor kgen_executor;

/// `device` is a GPU's ordinal, or `KGEN_CPU`.
kgen_status kgen_executor_create(int32_t device, int64_t streams,
                                 kgen_executor **result);

/// Cancels what has not started, and waits for the rest.
void kgen_executor_destroy(kgen_executor *executor);

enum { KGEN_BATCH_CONCURRENT = 1, KGEN_BATCH_STOP_AT_ERROR = 2 };

/// Returns at once, with a handle for each call in `results`. The calls follow
/// the executor's earlier work, and what is queued on the `CUstream` `after`.
/// A null call, such as one that could not be created, fails in its turn.
kgen_status kgen_executor_submit(kgen_executor *executor,
                                 const kgen_call *const *calls, int64_t count,
                                 int32_t flags, void *after,
                                 kgen_pending **results);

/// The least work of one run.
typedef struct {
  double flops;
  double bytes;
} kgen_cost;

kgen_status kgen_definition_get_cost(kgen_definition *definition,
                                     const kgen_options *options,
                                     kgen_cost *result);

/// The first four are in seconds.
typedef struct {
  double mean, min, max, deviation;
  double bytes_per_second;
  double flops_per_second;
} kgen_profile;

kgen_status kgen_executor_profile(kgen_executor *executor,
                                  const kgen_call *call, int64_t iterations,
                                  const kgen_cost *cost, void *after,
                                  kgen_profile *result);

typedef struct {
  int64_t succeeded, failed, cancelled;
  /// The seconds of those that succeeded.
  double total, min, max;
} kgen_executor_statistics;

void kgen_executor_get_statistics(const kgen_executor *executor,
                                  kgen_executor_statistics *result);
void kgen_executor_reset_statistics(kgen_executor *executor);

typedef struct kgen_graph kgen_graph;

kgen_status kgen_graph_create(int32_t device, kgen_graph **result);
void kgen_graph_destroy(kgen_graph *graph);

/// A kernel, or a copy if `call` is null.
typedef struct {
  const kgen_call *call;
  void *to;
  const void *from;
  int64_t bytes;
} kgen_task;

/// `after` lists `count` nodes that the new one follows.
kgen_status kgen_graph_add(kgen_graph *graph, const kgen_task *task,
                           const uint32_t *after, int64_t count,
                           uint32_t *node);
kgen_status kgen_graph_add_barrier(kgen_graph *graph, uint32_t *node);
kgen_status kgen_graph_update(kgen_graph *graph, uint32_t node,
                              const kgen_task *task);
kgen_status kgen_graph_validate(kgen_graph *graph);
kgen_status kgen_graph_launch(kgen_graph *graph, void *stream);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_EXECUTOR_H
