// stress DEFINITION gpu|emulator MESSAGES CYCLES
//
// Four threads send numbered messages to the ring of `echo.json`, while another
// toggles its activation and short times force it to leave. Then rings are
// launched and terminated over and over.

#include "KGen/CAPI/Ring.h"
#include "echo.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SENDERS = 4, IN_FLIGHT = 16, VALUES = sizeof(echo_request) / 4 };

#define REQUIRE(condition)                                                     \
  do {                                                                         \
    if (!(condition)) {                                                        \
      printf("failed: %s; %s\n", #condition, kgen_get_error());                \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

static kgen_ring *ring;
static long each;
static atomic_int sending = SENDERS;
static pthread_barrier_t lull;

static int32_t get_value(long sender, long number, int index) {
  return (int32_t)((number * SENDERS + sender) * 37 + index * (number % 5 + 1));
}

static int64_t send_one(long sender, long number) {
  echo_request request;
  for (int i = 0; i < VALUES; ++i)
    request.in_x[i] = get_value(sender, number, i);
  int64_t ticket;
  REQUIRE(!kgen_ring_send(ring, &request, sizeof request, 30, &ticket));
  REQUIRE(ticket != KGEN_NO_TICKET);
  return ticket;
}

/// The ring's own count of messages shows any that was lost, repeated or
/// answered out of order.
static void receive_one(long sender, long number, int64_t ticket) {
  echo_reply reply;
  int64_t got;
  REQUIRE(!kgen_ring_receive(ring, ticket, &reply, sizeof reply, 30, &got));
  REQUIRE(got == ticket);
  REQUIRE(reply.out_number[0] == ticket + 1);
  for (int i = 0; i < VALUES; ++i)
    REQUIRE(reply.out_y[i] == ~get_value(sender, number, i));
}

static void *send_all(void *argument) {
  long sender = (long)argument, sent = 0;
  int64_t tickets[IN_FLIGHT], last = -1;
  for (long number = 0; number < each; ++number) {
    for (; sent < each && sent < number + IN_FLIGHT; ++sent) {
      int64_t ticket = tickets[sent % IN_FLIGHT] = send_one(sender, sent);
      REQUIRE(ticket > last);
      last = ticket;
    }
    receive_one(sender, number, tickets[number % IN_FLIGHT]);
    if (number % (each / 20 + 1) == 0) {
      pthread_barrier_wait(&lull);
      usleep(500);
    }
  }
  --sending;
  return NULL;
}

static void launch(kgen_ring_program *program) {
  kgen_ring_options options;
  kgen_ring_get_default_options(&options);
  options.capacity = SENDERS * IN_FLIGHT + 1;
  options.idle_time = 5e-6;
  options.stay_time = 1e-3;
  int64_t one = 1, zero = 0;
  kgen_ring_value count = {{"count", "int64", &one, 1, 0}, &zero, sizeof zero};
  REQUIRE(!kgen_ring_launch(program, &count, 1, &options, &ring));
}

static void stress(kgen_ring_program *program) {
  launch(program);
  pthread_t threads[SENDERS];
  pthread_barrier_init(&lull, NULL, SENDERS);
  for (long sender = 0; sender < SENDERS; ++sender)
    pthread_create(&threads[sender], NULL, send_all, (void *)sender);
  long toggles = 0;
  for (; sending > 0; ++toggles) {
    REQUIRE(!kgen_ring_deactivate(ring));
    usleep(100);
    REQUIRE(!kgen_ring_activate(ring));
    usleep(3000);
  }
  for (long sender = 0; sender < SENDERS; ++sender)
    pthread_join(threads[sender], NULL);

  kgen_ring_status status;
  kgen_ring_get_status(ring, &status);
  int64_t count;
  REQUIRE(!kgen_ring_read_state(ring, "count", &count, sizeof count));
  printf("counted %ld, processed %ld, received %ld, pending %ld\n", (long)count,
         (long)status.processed, (long)status.received, (long)status.pending);
  printf("%ld toggles and %ld launches in %.2f s\n", toggles,
         (long)status.launches, status.uptime);
  kgen_ring_destroy(ring);
}

static long get_resident_kilobytes(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  REQUIRE(file && fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

/// Each ring is terminated with a message on its way.
static void cycle(kgen_ring_program *program, long cycles) {
  long before = get_resident_kilobytes();
  for (long number = 0; number < cycles; ++number) {
    launch(program);
    receive_one(0, number, send_one(0, number));
    send_one(1, number);
    kgen_ring_terminate(ring);
    kgen_ring_destroy(ring);
  }
  printf("%ld cycles, which took %ld KB\n", cycles,
         get_resident_kilobytes() - before);
}

int main(int argc, char **argv) {
  REQUIRE(argc == 5);
  kgen_options options = {.device = strcmp(argv[2], "gpu") ? KGEN_EMULATOR : 0};
  kgen_definition *definition;
  kgen_ring_program *program;
  REQUIRE(!kgen_definition_create(argv[1], NULL, &definition));
  REQUIRE(!kgen_ring_compile(definition, &options, NULL, 0, &program));
  each = atol(argv[3]) / SENDERS;
  stress(program);
  cycle(program, atol(argv[4]));

  // The end of the process stops this one.
  launch(program);
  send_one(0, 0);
}
