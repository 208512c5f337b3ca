// The textbook product, with one thread for each element of C.
__global__ void matrixMultiply(float *A, float *B, float *C, int A_width, int A_height, int B_width) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < A_height && col < B_width) {
    float sum = 0.0f;
    for (int k = 0; k < A_width; k++)
      sum += A[row * A_width + k] * B[k * B_width + col];
    C[row * B_width + col] = sum;
  }
}
