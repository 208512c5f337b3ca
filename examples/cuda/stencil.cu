// One Jacobi step. The border of `next` is left as it was.
#define AT(y, x) ((y) * width + (x))

__global__ void jacobi(const float *grid, float *next, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
    next[AT(y, x)] = 0.25f * (grid[AT(y - 1, x)] + grid[AT(y + 1, x)] + grid[AT(y, x - 1)] + grid[AT(y, x + 1)]);
}
