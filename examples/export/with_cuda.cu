// Runs what `--emit cuda` wrote.

#include "dense.cu"
#include "problem.h"

static void succeed(cudaError_t error) {
  require(error == cudaSuccess, cudaGetErrorString(error));
}

int main() {
  problem *p;
  void *workspace;
  succeed(cudaMallocManaged(&p, sizeof *p));
  succeed(cudaMalloc(&workspace, dense_workspace_bytes()));
  fill(p);
  succeed(dense_run(p->x[0], p->w[0], SCALE, p->y[0], workspace, nullptr));
  succeed(cudaDeviceSynchronize());
  return check(p, M);
}
