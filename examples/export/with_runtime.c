/* Runs what `--emit program` wrote, with no compiler: with-runtime dense.kgen */

#include "gpu.h"
#include <KGen/CAPI/Runtime.h>

static void succeed(kgen_status status) {
  require(status == KGEN_OK, kgen_get_error());
}

int main(int argc, char **argv) {
  require(argc == 2, "usage: with-runtime dense.kgen");
  kgen_program *program;
  succeed(kgen_program_load(argv[1], 0, &program));
  int64_t rows = 37, bytes;
  succeed(kgen_program_get_workspace_bytes(program, &rows, &bytes));

  problem *p = allocate_on_gpu(sizeof *p);
  void *workspace = allocate_on_gpu(bytes);
  fill(p);
  kgen_argument arguments[] = {{p->x}, {p->w}, {.real = SCALE}, {p->y}};
  succeed(kgen_program_run(program, &rows, arguments, workspace, NULL));
  wait_for_gpu();

  kgen_program_destroy(program);
  return check(p, (int)rows);
}
