/* Compiles a definition at run time, for the CPU: with-compiler dense.json */

#include "problem.h"
#include <KGen/CAPI/KGen.h>

static void succeed(kgen_status status) {
  require(status == KGEN_OK, kgen_get_error());
}

int main(int argc, char **argv) {
  require(argc == 2, "usage: with-compiler dense.json");
  kgen_definition *definition;
  succeed(kgen_definition_create(argv[1], NULL, &definition));
  kgen_axis rows = {"M", 37};
  kgen_options options = {.device = KGEN_CPU, .axes = &rows, .axis_count = 1};
  kgen_operator *op;
  succeed(kgen_operator_create(definition, &options, &op));

  static _Alignas(16) problem p;
  fill(&p);
  void *workspace = malloc(kgen_operator_get_info(op)->workspace_bytes);
  kgen_argument arguments[] = {{p.x}, {p.w}, {.real = SCALE}, {p.y}};
  succeed(kgen_operator_run(op, arguments, workspace, NULL));

  free(workspace);
  kgen_operator_destroy(op);
  kgen_definition_destroy(definition);
  return check(&p, (int)rows.size);
}
