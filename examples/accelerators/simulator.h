/* What the example simulators share: memories that know which of their bytes
   have been written, the tensors that may be touched, and the counts. */

#ifndef KGEN_EXAMPLES_SIMULATOR_H
#define KGEN_EXAMPLES_SIMULATOR_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                     \
  ((condition) ? (void)0 : refuse(__func__, #condition))

enum { ADDRESSES = 1 << 17, MOST_TENSORS = 8 };

typedef struct {
  int64_t base, bytes, alignment;
} Memory;

static unsigned char chip[ADDRESSES], is_written[ADDRESSES];

static struct {
  uintptr_t begin, end;
} tensors[MOST_TENSORS];
static int tensor_count;

static struct {
  int64_t matrix, loads, stores, clears, read, written, outside;
} counts;

static void print_counts(void) {
  fprintf(stderr,
          "simulator: %" PRId64 " matrix calls, %" PRId64 " loads, %" PRId64
          " stores, %" PRId64 " clears\n"
          "simulator: %" PRId64 " bytes read, %" PRId64 " written, %" PRId64
          " outside a tensor\n",
          counts.matrix, counts.loads, counts.stores, counts.clears,
          counts.read, counts.written, counts.outside);
}

static void refuse(const char *function, const char *condition) {
  print_counts();
  fprintf(stderr, "simulator: illegal call: %s needs %s\n", function,
          condition);
  abort();
}

static void map_tensor(const void *host, int64_t bytes) {
  static int is_started;
  if (!is_started++)
    atexit(print_counts);
  REQUIRE(tensor_count < MOST_TENSORS);
  tensors[tensor_count].begin = (uintptr_t)host;
  tensors[tensor_count++].end = (uintptr_t)host + bytes;
}

static void unmap_tensor(const void *host) {
  int i = 0;
  while (i < tensor_count && tensors[i].begin != (uintptr_t)host)
    ++i;
  REQUIRE(i < tensor_count);
  tensors[i] = tensors[--tensor_count];
}

/* Checks rows of `bytes` on the host, which must all lie in one tensor. */
static void check_host(const void *host, int64_t stride, int64_t rows,
                       int64_t bytes, int64_t alignment) {
  uintptr_t begin = (uintptr_t)host, end = begin;
  REQUIRE(begin % alignment == 0 && stride % alignment == 0);
  REQUIRE(stride >= bytes);
  for (int i = 0; i < tensor_count; ++i)
    if (tensors[i].begin <= begin && begin < tensors[i].end)
      end = tensors[i].end;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t byte = 0; byte < bytes; ++byte)
      counts.outside += begin + row * stride + byte >= end;
  REQUIRE(counts.outside == 0);
}

/* Checks rows of `bytes` on the chip. */
static void check_chip(Memory memory, int64_t address, int64_t stride,
                       int64_t rows, int64_t bytes) {
  REQUIRE(address % memory.alignment == 0 && stride % memory.alignment == 0);
  REQUIRE(rows >= 1 && bytes >= 1 && stride >= bytes);
  REQUIRE(address >= memory.base);
  REQUIRE(address + (rows - 1) * stride + bytes <= memory.base + memory.bytes);
}

static void write_chip(int64_t address, const void *from, int64_t bytes) {
  memcpy(chip + address, from, bytes);
  memset(is_written + address, 1, bytes);
}

static void read_chip(void *to, int64_t address, int64_t bytes) {
  REQUIRE(!memchr(is_written + address, 0, bytes));
  memcpy(to, chip + address, bytes);
}

static float read_float(int64_t address) {
  float value;
  read_chip(&value, address, sizeof value);
  return value;
}

#endif
