// Tuning from C, or from any language that calls it. Options and results are
// JSON, which docs/tuning.md describes.
//
// A function with a parameter `text` points it at its result or, if it fails,
// at the reason. That string lasts until the thread's next call.

#ifndef KGEN_CAPI_TUNE_H
#define KGEN_CAPI_TUNE_H

#include "KGen/CAPI/KGen.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Where a hook leaves its result, or the reason why it failed.
typedef struct kgen_reply kgen_reply;
void kgen_reply_set(kgen_reply *reply, const char *text);

/// A schedule's kernels, which run in a child process.
typedef struct kgen_candidate kgen_candidate;

/// Gives the candidate's schedule, inputs and outputs, as JSON.
kgen_status kgen_candidate_describe(kgen_candidate *candidate,
                                    const char **text);

/// Judges the candidate by the reference. `values` is 0 for ordinary inputs, 1
/// for extreme ones and 2 for some that are not finite.
kgen_status kgen_candidate_check(kgen_candidate *candidate, uint64_t seed,
                                 int32_t values, const char **text);

/// `tensors` holds the inputs and then the outputs, all in the host's memory.
kgen_status kgen_candidate_run(kgen_candidate *candidate, void *const *tensors,
                               const char **text);

/// Any hook may be null.
typedef struct {
  void *context;
  /// Is asked often, and from any thread.
  int32_t (*is_interrupted)(void *context);
  void (*on_progress)(void *context, const char *line);
  /// A strategy. It is told the progress, and replies with a list of
  /// proposals; an empty one ends the tuning.
  kgen_status (*propose)(void *context, const char *progress,
                         kgen_reply *reply);
  /// A tester, which rejects the candidate with `KGEN_WRONG`.
  kgen_status (*test)(void *context, kgen_candidate *candidate,
                      kgen_candidate *heuristic, kgen_reply *reply);
  /// Passes a request to `kgen_worker_call` on one of `worker_count` workers,
  /// wherever they are. It is called for several workers at once.
  kgen_status (*call_worker)(void *context, int32_t worker, const char *request,
                             double seconds, kgen_reply *reply);
  int32_t worker_count;
} kgen_tune_hooks;

/// Tunes the definition in `definition`, or in the file `name` if that is null.
/// If `name` ends in ".cu", it is a CUDA kernel.
kgen_status kgen_tune(const char *name, const char *definition,
                      const char *options, const kgen_tune_hooks *hooks,
                      const char **text);

/// A child process that runs trials on this machine.
typedef struct kgen_worker kgen_worker;
kgen_worker *kgen_worker_create(void);
void kgen_worker_destroy(kgen_worker *worker);

/// A null `request` kills the process; the next request starts another.
kgen_status kgen_worker_call(kgen_worker *worker, const char *request,
                             double seconds, const char **text);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_TUNE_H
