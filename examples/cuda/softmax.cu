// A thread makes three passes over its row, and keeps the exponentials in the output.
#include <cfloat>

__global__ void softmax(const float *input, float *output, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  const float *x = input + row * cols;
  float *y = output + row * cols;

  float top = -FLT_MAX;
  for (int j = 0; j < cols; ++j)
    if (x[j] > top)
      top = x[j];

  float sum = 0.0f;
  for (int j = 0; j < cols; ++j) {
    y[j] = expf(x[j] - top);
    sum += y[j];
  }
  for (int j = 0; j < cols; ++j)
    y[j] /= sum;
}
