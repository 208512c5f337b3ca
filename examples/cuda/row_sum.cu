__global__ void rowSum(const float *matrix, float *sums, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) {
    float sum = 0.0f;
    for (int col = 0; col < cols; ++col)
      sum += matrix[row * cols + col];
    sums[row] = sum;
  }
}
