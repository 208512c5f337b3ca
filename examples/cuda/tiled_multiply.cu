// Threads share tiles, so this is not lifted by rule. Try --macro TILE=8,16,32.
#define TILE 8

__global__ void tiledMultiply(const float *A, const float *B, float *C, int M, int N, int K) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0.0f;
  for (int start = 0; start < K; start += TILE) {
    left[y][x] = row < M && start + x < K ? A[row * K + start + x] : 0.0f;
    right[y][x] = start + y < K && col < N ? B[(start + y) * N + col] : 0.0f;
    __syncthreads();
    for (int k = 0; k < TILE; ++k)
      sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < M && col < N)
    C[row * N + col] = sum;
}
