// A padded NCHW convolution in half precision, with four coordinates from one flat index.
#include <cuda_fp16.h>

__global__ void conv2d(const half *image, const half *filter, half *result, int N, int C, int H, int W, int F, int K) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= N * F * H * W)
    return;
  int x = index % W;
  int y = index / W % H;
  int f = index / (W * H) % F;
  int n = index / (W * H * F);

  float sum = 0.0f;
  for (int c = 0; c < C; ++c)
    for (int i = 0; i < K; ++i)
      for (int j = 0; j < K; ++j) {
        int row = y + i - K / 2, col = x + j - K / 2;
        if (row >= 0 && row < H && col >= 0 && col < W)
          sum += __half2float(image[((n * C + c) * H + row) * W + col]) *
                 __half2float(filter[((f * C + c) * K + i) * K + j]);
      }
  result[index] = __float2half(sum);
}
