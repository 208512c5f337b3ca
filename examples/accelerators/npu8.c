/* A simulator of npu8.json, which aborts on any illegal call. */

#include "simulator.h"

static const Memory left = {0, 2048, 1};
static const Memory right = {8192, 4096, 1};
static const Memory sums = {16384, 4096, 1};

typedef struct {
  int64_t alignment, rows, bytes;
} Engine;

static const Engine burst = {16, 4, 256}, copy = {1, 6, 24};

void npu_map(const void *host, int64_t bytes) { map_tensor(host, bytes); }

void npu_unmap(const void *host, int64_t bytes) {
  (void)bytes;
  unmap_tensor(host);
}

/* b is transposed: it has a row for each n. */
void npu_mac_i8(int64_t c, int64_t a, int64_t b, int64_t c_stride,
                int64_t a_stride, int64_t b_stride, int64_t accumulate) {
  REQUIRE(accumulate == 0 || accumulate == 1);
  check_chip(left, a, a_stride, 8, 4);
  check_chip(right, b, b_stride, 32, 4);
  check_chip(sums, c, c_stride, 8, 32 * 4);
  for (int64_t m = 0; m < 8; ++m)
    for (int64_t n = 0; n < 32; ++n) {
      int8_t x[4], w[4];
      read_chip(x, a + m * a_stride, 4);
      read_chip(w, b + n * b_stride, 4);
      uint32_t sum = 0;
      if (accumulate)
        read_chip(&sum, c + m * c_stride + n * 4, 4);
      for (int k = 0; k < 4; ++k)
        sum += (uint32_t)(x[k] * w[k]);
      write_chip(c + m * c_stride + n * 4, &sum, 4);
    }
  ++counts.matrix;
}

void npu_mac_f32(int64_t c, int64_t a, int64_t b, int64_t c_stride,
                 int64_t a_stride, int64_t b_stride) {
  check_chip(left, a, a_stride, 4, 2 * 4);
  check_chip(right, b, b_stride, 2, 8 * 4);
  check_chip(sums, c, c_stride, 4, 8 * 4);
  for (int64_t m = 0; m < 4; ++m)
    for (int64_t n = 0; n < 8; ++n) {
      float sum = read_float(c + m * c_stride + n * 4);
      for (int64_t k = 0; k < 2; ++k)
        sum += read_float(a + m * a_stride + k * 4) *
               read_float(b + k * b_stride + n * 4);
      write_chip(c + m * c_stride + n * 4, &sum, 4);
    }
  ++counts.matrix;
}

void npu_zero(int64_t to, int64_t bytes) {
  Memory memory = to < right.base ? left : to < sums.base ? right : sums;
  check_chip(memory, to, bytes, 1, bytes);
  memset(chip + to, 0, bytes);
  memset(is_written + to, 1, bytes);
  ++counts.clears;
}

static void move_in(Engine engine, int64_t to, int64_t stride, const char *host,
                    int64_t host_stride, int64_t rows, int64_t bytes) {
  REQUIRE(rows <= engine.rows && bytes <= engine.bytes);
  check_chip(to < right.base ? left : right, to, stride, rows, bytes);
  check_host(host, host_stride, rows, bytes, engine.alignment);
  for (int64_t row = 0; row < rows; ++row)
    write_chip(to + row * stride, host + row * host_stride, bytes);
  ++counts.loads;
  counts.read += rows * bytes;
}

static void move_out(Engine engine, char *host, int64_t host_stride,
                     int64_t from, int64_t stride, int64_t rows,
                     int64_t bytes) {
  REQUIRE(rows <= engine.rows && bytes <= engine.bytes);
  check_chip(sums, from, stride, rows, bytes);
  check_host(host, host_stride, rows, bytes, engine.alignment);
  for (int64_t row = 0; row < rows; ++row)
    read_chip(host + row * host_stride, from + row * stride, bytes);
  ++counts.stores;
  counts.written += rows * bytes;
}

void npu_burst_in(int64_t to, int64_t stride, const void *host,
                  int64_t host_stride, int64_t rows, int64_t bytes) {
  move_in(burst, to, stride, host, host_stride, rows, bytes);
}

void npu_copy_in(int64_t to, int64_t stride, const void *host,
                 int64_t host_stride, int64_t rows, int64_t bytes) {
  move_in(copy, to, stride, host, host_stride, rows, bytes);
}

void npu_burst_out(void *host, int64_t host_stride, int64_t from,
                   int64_t stride, int64_t rows, int64_t bytes) {
  move_out(burst, host, host_stride, from, stride, rows, bytes);
}

void npu_copy_out(void *host, int64_t host_stride, int64_t from, int64_t stride,
                  int64_t rows, int64_t bytes) {
  move_out(copy, host, host_stride, from, stride, rows, bytes);
}
