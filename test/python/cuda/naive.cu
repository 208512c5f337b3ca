// Naive kernels in many styles. test_cuda.py says what each must be lifted to.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#define GLOBAL(d) (blockIdx.d * blockDim.d + threadIdx.d)
#define TILE 16
constexpr int RADIUS = 2;

__device__ __forceinline__ float gelu(float x) {
  return 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
}
__device__ int clampTo(int i, int n) {
  if (i < 0) return 0;
  if (i > n - 1) return n - 1;
  return i;
}
__device__ void addTo(float &sum, float value) { sum += value; }

__global__ void saxpy(int n, float a, const float *x, float *y) {
  for (int i = GLOBAL(x); i < n; i += blockDim.x * gridDim.x) y[i] = a * x[i] + y[i];
}

__global__ void unguarded(const float *a, const float *b, float *c, int width) {
  int row = blockIdx.y * TILE + threadIdx.y, col = blockIdx.x * TILE + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < width; ++k) addTo(sum, a[row * width + k] * b[k * width + col]);
  c[row * width + col] = sum;
}

__global__ void flatGemm(const __half *a, const __half *b, __half *c, float alpha, float beta, int M, int N, int K) {
  int idx = GLOBAL(x), row = idx / N, col = idx - row * N;
  if (row >= M) return;
  float sum = 0;
#pragma unroll 4
  for (int k = 0; k < K; k++) sum = fmaf(__half2float(a[row * K + k]), __half2float(b[col * K + k]), sum);
  c[idx] = __float2half(alpha * sum + beta * __half2float(c[idx]));
}

__global__ void pitchedGemm(int m, int n, int k, const float *a, int lda, const float *b, int ldb, float *c, int ldc) {
  int i = GLOBAL(x), j = GLOBAL(y);
  if (i < m && j < n) {
    c[i + j * ldc] = 0;
    for (int p = 0; p < k; ++p) c[i + j * ldc] += a[i + p * lda] * b[p + j * ldb];
  }
}

__global__ void batched(const float *a, const float *b, float *c, int B, int M, int N, int K) {
  int batch = blockIdx.z, row = GLOBAL(y), col = GLOBAL(x);
  if (row >= M || col >= N) return;
  a += batch * M * K + row * K, b += batch * K * N + col;
  float sum = 0;
  for (int k = K; k > 0; --k, b += N) sum += *a++ * *b;
  c[(batch * M + row) * N + col] = sum;
}

__global__ void rowPerThread(const float *a, const float *b, float *c, int M, int N, int K) {
  int i = GLOBAL(x);
  if (i >= M) return;
  for (int j = 0; j < N; ++j) c[i * N + j] = 0;
  for (int k = 0; k < K; ++k)
    for (int j = 0; j < N; ++j) c[i * N + j] += a[i * K + k] * b[k * N + j];
}

__global__ void biasGelu(__nv_bfloat16 *x, const __nv_bfloat16 *bias, int total, int channels) {
  int i = GLOBAL(x);
  if (i < total) x[i] = __float2bfloat16(gelu(__bfloat162float(x[i]) + __bfloat162float(bias[i % channels])));
}

__global__ void layerNorm(float *out, float *mean, float *rstd, const float *inp, const float *weight, const float *bias,
                          int N, int C) {
  int idx = GLOBAL(x);
  if (idx < N) {
    const float *x = inp + idx * C;
    float m = 0.0f, v = 0.0f;
    for (int i = 0; i < C; i++) m += x[i];
    m /= C;
    for (int i = 0; i < C; i++) {
      float shift = x[i] - m;
      v += shift * shift;
    }
    float s = 1.0f / sqrtf(v / C + 1e-5f);
    for (int i = 0; i < C; i++) out[idx * C + i] = s * (x[i] - m) * weight[i] + bias[i];
    mean[idx] = m, rstd[idx] = s;
  }
}

__global__ void onlineSoftmax(const float *x, float *y, int rows, int cols) {
  int row = GLOBAL(y), col = GLOBAL(x);
  if (row >= rows || col >= cols) return;
  float top = -INFINITY, sum = 0;
  for (int j = 0; j < cols; ++j) {
    float next = fmaxf(top, x[row * cols + j]);
    sum = sum * expf(top - next) + expf(x[row * cols + j] - next);
    top = next;
  }
  y[row * cols + col] = expf(x[row * cols + col] - top) / sum;
}

__global__ void argmaxByPosition(const float *x, int *where, int rows, int cols) {
  int row = GLOBAL(x), best = 0;
  if (row >= rows) return;
  for (int j = 1; j < cols; ++j)
    if (x[row * cols + j] > x[row * cols + best]) best = j;
  where[row] = best;
}

__global__ void prefixSum(const int *x, int *y, int rows, int cols) {
  int col = GLOBAL(x), sum = 0;
  if (col < cols)
    for (int row = 0; row < rows; ++row) y[row * cols + col] = sum += x[row * cols + col];
}

__global__ void blur(const unsigned char *in, unsigned char *out, int w, int h) {
  int col = GLOBAL(x), row = GLOBAL(y);
  if (col < w && row < h) {
    int sum = 0, pixels = 0;
    for (int dy = -RADIUS; dy <= RADIUS; ++dy)
      for (int dx = -RADIUS; dx <= RADIUS; ++dx) {
        int y = row + dy, x = col + dx;
        if (y < 0 || y >= h || unsigned(x) >= unsigned(w)) continue;
        sum += in[y * w + x];
        ++pixels;
      }
    out[row * w + col] = (unsigned char)(sum / pixels);
  }
}

__global__ void sobel(const float *in, float *out, int w, int h) {
  const int weights[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  int x = GLOBAL(x), y = GLOBAL(y);
  if (x >= w || y >= h) return;
  float sum = 0;
  for (int i = -1; i <= 1; ++i)
    for (int j = -1; j <= 1; ++j) sum += weights[i + 1][j + 1] * in[clampTo(y + i, h) * w + min(max(x + j, 0), w - 1)];
  out[y * w + x] = fabsf(sum);
}

__global__ void heat(const float *u, float *v, int nx, int ny, int nz, float r) {
  int i = GLOBAL(x), j = GLOBAL(y), k = GLOBAL(z), at = (k * ny + j) * nx + i;
  if (i >= nx || j >= ny || k >= nz) return;
  if (i == 0 || j == 0 || k == 0 || i == nx - 1 || j == ny - 1 || k == nz - 1) {
    v[at] = u[at];
    return;
  }
  v[at] = u[at] + r * (u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - nx * ny] + u[at + nx * ny] - 6 * u[at]);
}

__global__ void stridedConv(const float *x, const float *w, const float *b, float *y, int N, int C, int H, int W, int F,
                            int K, int OH, int OW, int stride, int pad) {
  int ow = GLOBAL(x), oh = GLOBAL(y), n = blockIdx.z / F, f = blockIdx.z % F;
  if (ow >= OW || oh >= OH || n >= N) return;
  float sum = b ? b[f] : 0;
  for (int c = 0; c < C; ++c)
    for (int i = 0; i < K; ++i) {
      int ih = oh * stride - pad + i;
      if (ih < 0 || ih >= H) continue;
      for (int j = 0; j < K; ++j) {
        int iw = ow * stride - pad + j;
        if (iw >= 0 && iw < W) sum += x[n * C * H * W + c * H * W + ih * W + iw] * w[f * C * K * K + c * K * K + i * K + j];
      }
    }
  y[((n * F + f) * OH + oh) * OW + ow] = fmaxf(sum, 0.0f);
}

__global__ void maxPool(const float *x, float *y, int C, int H, int W) {
  int rest = GLOBAL(x), ow = rest % (W / 2);
  rest /= W / 2;
  int oh = rest % (H / 2), c = rest / (H / 2);
  if (c >= C) return;
  float top = -1e30f;
  for (int i = 2 * oh; i < 2 * oh + 2; ++i)
    for (int j = 2 * ow; j < 2 * ow + 2; ++j) top = x[(c * H + i) * W + j] > top ? x[(c * H + i) * W + j] : top;
  y[(c * (H / 2) + oh) * (W / 2) + ow] = top;
}

__global__ void embedding(const int *ids, const float *table, float *out, int tokens, int dim) {
  for (int d = threadIdx.x; d < dim; d += blockDim.x) out[blockIdx.x * dim + d] = table[ids[blockIdx.x] * dim + d];
}

__global__ void adam(float *p, float *m, float *v, const float *g, float rate, int step, int n) {
  int i = GLOBAL(x);
  if (i >= n) return;
  m[i] = 0.9f * m[i] + 0.1f * g[i];
  v[i] = 0.999f * fabsf(v[i]) + 0.001f * g[i] * g[i];
  p[i] -= rate * m[i] / (1 - powf(0.9f, step)) / (sqrtf(v[i]) + 1e-8f);
}

__global__ void rope(const float *x, const float *angle, float *y, int T, int D) {
  int t = blockIdx.x, i = threadIdx.x, half = D / 2;
  if (i >= half) return;
  float a = x[t * D + i], b = x[t * D + i + half], c = cosf(angle[t * half + i]), s = sinf(angle[t * half + i]);
  y[t * D + i] = a * c - b * s;
  y[t * D + i + half] = a * s + b * c;
}

__global__ void fourEach(const float *x, float *y, int n) {
  int base = GLOBAL(x) * 4;
  for (int k = 0; k < 4; ++k)
    if (base + k < n) y[base + k] = 1 / (1 + expf(-x[base + k]));
}

__global__ void reverse(const short *x, short *y, int n) {
  int i = GLOBAL(x);
  if (i < n) y[n - 1 - i] = x[i] / 3 + x[i] % 3;
}

__global__ void attention(const float *q, const float *k, const float *v, float *o, int T, int D) {
  int i = GLOBAL(x);
  if (i >= T) return;
  float scores[1024], top = -INFINITY, sum = 0;
  for (int j = 0; j <= i; ++j) {
    float dot = 0;
    for (int d = 0; d < D; ++d) dot += q[i * D + d] * k[j * D + d];
    scores[j] = dot * rsqrtf(D);
    top = fmaxf(top, scores[j]);
  }
  for (int j = 0; j <= i; ++j) sum += scores[j] = expf(scores[j] - top);
  for (int d = 0; d < D; ++d) {
    float out = 0;
    for (int j = 0; j <= i; ++j) out += scores[j] * v[j * D + d];
    o[i * D + d] = out / sum;
  }
}

template <typename T, int POWER> __global__ void power(const T *x, T *y, int n) {
  int i = GLOBAL(x);
  if (i >= n) return;
  T result = 1;
  for (int k = 0; k < POWER; ++k) result *= x[i];
  y[i] = static_cast<T>(result);
}

__constant__ float mask[49];
__global__ void constantMask(const float *x, float *y, int taps, int n) {
  int i = GLOBAL(x);
  if (i >= n) return;
  float sum = 0;
  for (int j = 0; j < taps; ++j) {
    if (i + j >= n) break;
    sum += x[i + j] * mask[j];
  }
  y[i] = sum;
}

__global__ void vectorized(const float4 *x, float4 *y, int n) {
  int i = GLOBAL(x);
  if (i >= n) return;
  float4 v = x[i];
  y[i] = make_float4(gelu(v.x), gelu(v.y), gelu(v.z), gelu(v.w));
}

__global__ void clampedPool(int count, const float *x, float *y, int N, int H, int W, int OH, int OW, int K, int pad) {
  for (int at = GLOBAL(x); at < count; at += blockDim.x * gridDim.x) {
    int ow = at % OW, oh = at / OW % OH, n = at / OW / OH;
    float top = -INFINITY;
    for (int h = max(oh - pad, 0); h < min(oh - pad + K, H); ++h)
      for (int w = max(ow - pad, 0); w < min(ow - pad + K, W); ++w) top = fmaxf(top, x[(n * H + h) * W + w]);
    y[at] = top;
  }
}

__global__ void halfSums(const half *a, const half *x, half *y, int M, int K) {
  int row = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= M) return;
  half sum = 0;
  for (int k = 0; k < K; ++k) sum += a[row * K + k] * x[k];
  y[row] = sum;
}

__global__ void hashed(const unsigned short *x, const unsigned *seeds, float *y, int n) {
  unsigned i = GLOBAL(x);
  if (i >= n) return;
  unsigned h = (i * 2654435761u) ^ seeds[i];
  h ^= h >> 15;
  y[i] = x[i] / 65535.f + h / 4e9f + (unsigned short)i / 65535.f + (seeds[i] > 50u);
}

__global__ void lastArgmax(const signed char *x, int *where, int rows, int cols) {
  int row = GLOBAL(x), best = 0;
  if (row >= rows) return;
  float top = x[row * cols];
  for (int j = 1; j < cols; ++j)
    if (x[row * cols + j] >= top) top = x[row * cols + j], best = j;
  where[row] = best;
}

__global__ void clampedBlur(const float *x, float *y, int w, int h) {
  int c = GLOBAL(x), r = GLOBAL(y);
  if (c >= w || r >= h) return;
  float sum = 0;
  for (int i = -1; i <= 1; ++i)
    for (int j = -1; j <= 1; ++j) sum += x[clampTo(r + i, h) * w + min(max(c + j, 0), w - 1)];
  y[r * w + c] = sum / 9;
}
