#include "KGen/CAPI/Pending.h"

#include "Internal.h"

using namespace kgen;

kgen_progress kgen_pending_wait(const kgen_pending *pending, double seconds) {
  static_assert(KGEN_CANCELLED == int(Progress::Cancelled));
  if (seconds > 0)
    pending->ticket->wait(Device::Seconds(seconds));
  return kgen_progress(pending->ticket->poll());
}

int32_t kgen_pending_cancel(kgen_pending *pending) {
  return pending->ticket->cancel();
}

kgen_status kgen_pending_get(const kgen_pending *pending, double *seconds) {
  kgen_status status = capi::report(pending->ticket->getError());
  if (status == KGEN_OK && pending->execution)
    *seconds = llvm::cantFail(pending->execution->get()).count();
  return status;
}

void kgen_pending_destroy(kgen_pending *pending) { delete pending; }
