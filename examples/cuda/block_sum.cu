// A block sums each row, by shuffles and shared memory. It is tuned by its block size.
__global__ void blockSum(const float *matrix, float *sums, int rows, int cols) {
  extern __shared__ float partial[];
  int row = blockIdx.x;
  float sum = 0.0f;
  for (int col = threadIdx.x; col < cols; col += blockDim.x)
    sum += matrix[row * cols + col];
  for (int offset = warpSize / 2; offset > 0; offset /= 2)
    sum += __shfl_down_sync(0xffffffff, sum, offset);
  if (threadIdx.x % warpSize == 0)
    partial[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < blockDim.x / warpSize; ++warp)
      sum += partial[warp];
    sums[row] = sum;
  }
}
