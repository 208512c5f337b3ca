/* Runs what `--emit library` wrote, with nothing of KGen's. */

#include "dense.h"
#include "gpu.h"

static void succeed(const char *error) { require(!error, error); }

int main(void) {
  dense_kernels *kernels;
  succeed(dense_load_kernels(0, &kernels));
  int64_t rows = 37, bytes;
  succeed(dense_workspace_bytes(rows, &bytes));

  problem *p = allocate_on_gpu(sizeof *p);
  void *workspace = allocate_on_gpu(bytes);
  fill(p);
  succeed(dense_run(kernels, rows, p->x, p->w, SCALE, p->y, workspace, NULL));
  wait_for_gpu();

  dense_unload_kernels(kernels);
  return check(p, (int)rows);
}
