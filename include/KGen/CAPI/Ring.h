// Rings from C: kernels that stay on the GPU and answer messages.
//
// Every function may be called from any thread, but a ring's destruction must
// come after all its other uses. Times are in seconds, and may be infinite.

#ifndef KGEN_CAPI_RING_H
#define KGEN_CAPI_RING_H

#include "KGen/CAPI/KGen.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A compiled ring, which can be launched any number of times.
typedef struct kgen_ring_program kgen_ring_program;

/// `resident` names the inputs that are loaded once.
kgen_status kgen_ring_compile(kgen_definition *definition,
                              const kgen_options *options,
                              const char *const *resident,
                              int32_t resident_count,
                              kgen_ring_program **result);
void kgen_ring_program_destroy(kgen_ring_program *program);

typedef struct {
  kgen_tensor tensor;
  int64_t offset;
  int64_t bytes;
} kgen_ring_field;

/// What `kgen-run --emit header` gives as a struct.
typedef struct {
  const kgen_ring_field *fields;
  int32_t field_count;
  int64_t bytes;
} kgen_ring_message;

/// Both live as long as the program.
const kgen_ring_message *
kgen_ring_get_request(const kgen_ring_program *program);
const kgen_ring_message *kgen_ring_get_reply(const kgen_ring_program *program);

typedef enum {
  KGEN_RING_BLOCK,
  KGEN_RING_REJECT,
  KGEN_RING_DROP
} kgen_ring_when_full;

/// `kgen::RingOptions` describes the fields.
typedef struct {
  int64_t capacity;
  kgen_ring_when_full when_full;
  int32_t is_persistent;
  double idle_time;
  double stay_time;
  double stall_time;
  int64_t blocks;
} kgen_ring_options;

void kgen_ring_get_default_options(kgen_ring_options *options);

/// A tensor in host memory. A scalar has rank 0.
typedef struct {
  kgen_tensor tensor;
  const void *data;
  int64_t bytes;
} kgen_ring_value;

typedef struct kgen_ring kgen_ring;

/// Starts an active ring, which may outlive `program`. It copies the resident
/// inputs, and the first value of each tensor that is updated in place.
kgen_status kgen_ring_launch(const kgen_ring_program *program,
                             const kgen_ring_value *resident,
                             int32_t resident_count,
                             const kgen_ring_options *options,
                             kgen_ring **result);

/// An inactive ring is off the device. It takes messages, which wait.
kgen_status kgen_ring_activate(kgen_ring *ring);
kgen_status kgen_ring_deactivate(kgen_ring *ring);
/// After this, only the ring's status may be asked for.
void kgen_ring_terminate(kgen_ring *ring);
/// Terminates the ring, and frees its memory.
void kgen_ring_destroy(kgen_ring *ring);

/// Tickets number the messages from 0, in the order in which they are answered.
#define KGEN_NO_TICKET (-1)

/// Gives no ticket if the queue is full and the message is dropped, or if it is
/// still full after `timeout`. A rejection is bad input.
kgen_status kgen_ring_send(kgen_ring *ring, const void *request, int64_t bytes,
                           double timeout, int64_t *ticket);

/// Gives no ticket if the queue is full.
kgen_status kgen_ring_try_send(kgen_ring *ring, const void *request,
                               int64_t bytes, int64_t *ticket);

/// Takes the reply to `wanted`, or the oldest if that is `KGEN_NO_TICKET`.
/// Gives its ticket, or none after `timeout`.
kgen_status kgen_ring_receive(kgen_ring *ring, int64_t wanted, void *reply,
                              int64_t bytes, double timeout, int64_t *ticket);

/// Copies a tensor that is updated in place, between two messages.
kgen_status kgen_ring_read_state(kgen_ring *ring, const char *name, void *data,
                                 int64_t bytes);

/// `kgen::RingStatus` describes the fields.
typedef struct {
  const char *name;
  /// "active", "inactive", "terminated" or "failed".
  const char *state;
  const char *fault;
  int32_t is_running;
  int64_t blocks, capacity, launches;
  int64_t pending, processed, received, dropped, rejected;
  double uptime, throughput, p50, p90, p99;
} kgen_ring_status;

/// The strings last until this thread next asks for a status.
void kgen_ring_get_status(const kgen_ring *ring, kgen_ring_status *status);

/// The definitions in a folder, by the names that they give themselves.
typedef struct kgen_ring_registry kgen_ring_registry;

kgen_status kgen_ring_registry_create(const char *folder,
                                      kgen_ring_registry **result);
void kgen_ring_registry_destroy(kgen_ring_registry *registry);

/// Null past the last one. The names live as long as the registry.
const char *kgen_ring_registry_get_name(const kgen_ring_registry *registry,
                                        int32_t index);

/// Reads the definition of that name.
kgen_status kgen_ring_registry_find(const kgen_ring_registry *registry,
                                    const char *name, kgen_definition **result);

/// This process's rings of those names that have not been terminated. The list
/// lasts until this thread next asks for a status.
const kgen_ring_status *
kgen_ring_registry_get_running(const kgen_ring_registry *registry,
                               int32_t *count);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_RING_H
