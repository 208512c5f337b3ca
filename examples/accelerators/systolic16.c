/* A simulator of systolic16.json, which aborts on any illegal call. */

#include "simulator.h"

enum { TILE = 16, FLOAT = sizeof(float), ROW = TILE * FLOAT };

static const Memory scratchpad = {0, 65536, 64};
static const Memory accumulator = {65536, 16384, 64};

void s16_map(const void *host, int64_t bytes) { map_tensor(host, bytes); }

void s16_unmap(const void *host, int64_t bytes) {
  (void)bytes;
  unmap_tensor(host);
}

void s16_matmul(int64_t c, int64_t a, int64_t b) {
  check_chip(scratchpad, a, ROW, TILE, ROW);
  check_chip(scratchpad, b, ROW, TILE, ROW);
  check_chip(accumulator, c, ROW, TILE, ROW);
  float left[TILE][TILE], right[TILE][TILE];
  read_chip(left, a, sizeof left);
  read_chip(right, b, sizeof right);
  for (int m = 0; m < TILE; ++m)
    for (int n = 0; n < TILE; ++n) {
      float sum = read_float(c + m * ROW + n * FLOAT);
      for (int k = 0; k < TILE; ++k)
        sum += left[m][k] * right[k][n];
      write_chip(c + m * ROW + n * FLOAT, &sum, FLOAT);
    }
  ++counts.matrix;
}

/* The two steps are the chip's, for a row and for a column of the host's. */
static void load(int64_t to, int64_t row_step, int64_t column_step,
                 const char *host, int64_t host_stride, int64_t rows,
                 int64_t columns, int64_t valid_rows, int64_t valid_columns) {
  REQUIRE(0 <= valid_rows && valid_rows <= rows);
  REQUIRE(0 <= valid_columns && valid_columns <= columns);
  check_host(host, host_stride, valid_rows, valid_columns * FLOAT, FLOAT);
  const float zero = 0;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      write_chip(to + row * row_step + column * column_step,
                 row < valid_rows && column < valid_columns
                     ? (const void *)(host + row * host_stride + column * FLOAT)
                     : &zero,
                 FLOAT);
  ++counts.loads;
  counts.read += valid_rows * valid_columns * FLOAT;
}

void s16_load(int64_t to, int64_t stride, const void *host, int64_t host_stride,
              int64_t rows, int64_t columns, int64_t valid_rows,
              int64_t valid_columns) {
  REQUIRE(rows <= 64 && columns <= 16);
  check_chip(to < accumulator.base ? scratchpad : accumulator, to, stride, rows,
             columns * FLOAT);
  load(to, stride, FLOAT, host, host_stride, rows, columns, valid_rows,
       valid_columns);
}

void s16_load_transposed(int64_t to, int64_t stride, const void *host,
                         int64_t host_stride, int64_t rows, int64_t columns,
                         int64_t valid_rows, int64_t valid_columns) {
  REQUIRE(rows <= 16 && columns <= 16);
  check_chip(scratchpad, to, stride, columns, rows * FLOAT);
  load(to, FLOAT, stride, host, host_stride, rows, columns, valid_rows,
       valid_columns);
}

void s16_store(void *host, int64_t host_stride, int64_t from, int64_t stride,
               int64_t rows, int64_t columns) {
  REQUIRE(rows <= 16 && columns <= 16);
  check_chip(accumulator, from, stride, rows, columns * FLOAT);
  check_host(host, host_stride, rows, columns * FLOAT, FLOAT);
  for (int64_t row = 0; row < rows; ++row)
    read_chip((char *)host + row * host_stride, from + row * stride,
              columns * FLOAT);
  ++counts.stores;
  counts.written += rows * columns * FLOAT;
}
