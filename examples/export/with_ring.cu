// Sends a message to what `--emit cuda --ring --resident w` wrote.

#include "dense_ring.cu"
#include "problem.h"

static void succeed(cudaError_t error) {
  require(error == cudaSuccess, cudaGetErrorString(error));
}

int main() {
  static problem p;
  fill(&p);
  float *w;
  succeed(cudaMalloc(&w, sizeof p.w));
  succeed(cudaMemcpy(w, p.w, sizeof p.w, cudaMemcpyHostToDevice));
  dense_ring *ring;
  succeed(dense_ring_create(&ring, 16, w));

  static dense_request request;
  static dense_reply reply;
  memcpy(request.in_x, p.x, sizeof p.x);
  request.in_scale = SCALE;
  succeed(dense_ring_send(ring, &request));
  succeed(dense_ring_receive(ring, &reply));
  memcpy(p.y, reply.out_y, sizeof p.y);

  dense_ring_destroy(ring);
  return check(&p, M);
}
