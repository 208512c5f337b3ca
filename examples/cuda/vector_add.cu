// A whole program. KGen reads only its kernel.
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

__global__ void vectorAdd(const float *a, const float *b, float *c, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    c[i] = a[i] + b[i];
}

int main() {
  const int n = 1 << 20;
  std::vector<float> ones(n, 1.0f);
  float *a, *c;
  cudaMallocManaged(&a, n * sizeof(float));
  cudaMallocManaged(&c, n * sizeof(float));
  cudaMemcpy(a, ones.data(), n * sizeof(float), cudaMemcpyDefault);
  vectorAdd<<<(n + 255) / 256, 256>>>(a, a, c, n);
  cudaDeviceSynchronize();
  std::printf("%g\n", c[n - 1]);
}
