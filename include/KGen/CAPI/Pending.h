// A handle on a run or a compilation that goes on in the background.

#ifndef KGEN_CAPI_PENDING_H
#define KGEN_CAPI_PENDING_H

#include "KGen/CAPI/KGen.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kgen_pending kgen_pending;

typedef enum {
  KGEN_QUEUED,
  KGEN_RUNNING,
  KGEN_DONE,
  KGEN_FAILED,
  KGEN_CANCELLED,
} kgen_progress;

/// Waits for the end, but for at most `seconds`; 0 polls.
kgen_progress kgen_pending_wait(const kgen_pending *pending, double seconds);

/// Whether it is cancelled now. A run can be until it starts, and a compilation
/// until it ends.
int32_t kgen_pending_cancel(kgen_pending *pending);

/// Waits for the end. A run that succeeded sets `seconds` to its time.
kgen_status kgen_pending_get(const kgen_pending *pending, double *seconds);

/// The work itself goes on.
void kgen_pending_destroy(kgen_pending *pending);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_PENDING_H
