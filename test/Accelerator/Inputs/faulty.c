/* The example simulator, with the fault that $FAULT names. */

#define s16_store right_store
#include "systolic16.c"
#undef s16_store

#include <signal.h>

static int has(const char *fault) { return !strcmp(getenv("FAULT"), fault); }

__attribute__((constructor)) static void start(void) {
  if (has("start"))
    abort();
  if (has("chatter"))
    puts("booting");
}

__attribute__((destructor)) static void end(void) {
  if (has("end"))
    _Exit(7);
}

void s16_store(char *host, int64_t host_stride, int64_t from, int64_t stride,
               int64_t rows, int64_t columns) {
  if (has("crash"))
    raise(SIGSEGV);
  if (has("exit"))
    exit(0);
  if (!has("skip"))
    right_store(host, host_stride, from, stride, rows + has("overrun"), columns);
}
