// CUDA's built-in types and functions in plain C++, so that a kernel can be
// parsed, and run on the host, with no toolkit. The lifter inlines these bodies
// like any others, and itself knows only the compiler's `__builtin_` functions.

#ifdef __CUDA__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define KGEN_COOPERATES(...) ;
#pragma clang force_cuda_host_device begin
#else
#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __constant__
#define KGEN_COOPERATES(...) { __VA_ARGS__ }
#endif
#define __CUDACC__ 1
#define __CUDA_ARCH__ 800
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL nullptr
#define assert(...)
#define printf(...) 0

// Types

typedef _Float16 __half, half;
typedef __bf16 __nv_bfloat16, nv_bfloat16;

#define KGEN_VECTORS(name, Lane)                                               \
  struct alignas(2 * sizeof(Lane)) name##2 { Lane x, y; };                     \
  struct name##3 { Lane x, y, z; };                                            \
  struct alignas(4 * sizeof(Lane)) name##4 { Lane x, y, z, w; };               \
  inline name##2 make_##name##2(Lane x, Lane y) { return {x, y}; }             \
  inline name##3 make_##name##3(Lane x, Lane y, Lane z) { return {x, y, z}; }  \
  inline name##4 make_##name##4(Lane x, Lane y, Lane z, Lane w) {              \
    return {x, y, z, w};                                                       \
  }
KGEN_VECTORS(float, float)
KGEN_VECTORS(double, double)
KGEN_VECTORS(int, int)
KGEN_VECTORS(uint, unsigned)
KGEN_VECTORS(uchar, unsigned char)
struct alignas(4) half2 { half x, y; };
typedef half2 __half2;
struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Threads. On the host they take turns; HostKernel.cpp has the other side.

constexpr int warpSize = 32;
#ifdef __CUDA__
extern const __device__ uint3 threadIdx, blockIdx, blockDim, gridDim;
#else
extern "C" {
struct kgen_view {
  uint3 thread, block, threads, blocks;
  void *shared, *scheduler;
  void (*wait)(void *scheduler, bool forBlock);
} kgen_thread;
}
static const uint3 &threadIdx = kgen_thread.thread, &blockIdx = kgen_thread.block,
                   &blockDim = kgen_thread.threads, &gridDim = kgen_thread.blocks;
inline void __syncthreads() { kgen_thread.wait(kgen_thread.scheduler, true); }
#endif
void __syncwarp(unsigned = ~0U)
    KGEN_COOPERATES(kgen_thread.wait(kgen_thread.scheduler, false);)
inline void __threadfence() {}
inline void __threadfence_block() {}

// `source` is the lane that is read, if it lies in the reader's group.
#define KGEN_SHUFFLE(name, source)                                             \
  template <class Value>                                                       \
  Value name(unsigned, Value value, int by, int width = 32) KGEN_COOPERATES(   \
      static Value offered[1024];                                              \
      int self = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x +       \
                 threadIdx.x;                                                  \
      int lane = self % width, other = source;                                 \
      offered[self] = value; __syncwarp();                                     \
      if (other >= 0 && other < width) value = offered[self - lane + other];   \
      __syncwarp(); return value;)
KGEN_SHUFFLE(__shfl_sync, by % width)
KGEN_SHUFFLE(__shfl_up_sync, lane - by)
KGEN_SHUFFLE(__shfl_down_sync, lane + by)
KGEN_SHUFFLE(__shfl_xor_sync, lane ^ by)

#define KGEN_ATOMIC(name, result)                                              \
  template <class Value, class Other>                                          \
  Value name(Value *place, Other operand) KGEN_COOPERATES(                     \
      Value old = *place, value = operand; *place = result; return old;)
KGEN_ATOMIC(atomicAdd, old + value)
KGEN_ATOMIC(atomicSub, old - value)
KGEN_ATOMIC(atomicExch, value)
KGEN_ATOMIC(atomicMin, value < old ? value : old)
KGEN_ATOMIC(atomicMax, value > old ? value : old)
KGEN_ATOMIC(atomicAnd, old & value)
KGEN_ATOMIC(atomicOr, old | value)
KGEN_ATOMIC(atomicXor, old ^ value)
template <class Value, class Other, class Third>
Value atomicCAS(Value *place, Other expected, Third value) KGEN_COOPERATES(
    Value old = *place; if (old == expected) *place = value; return old;)

template <class Value> Value __ldg(const Value *place) { return *place; }

// Mathematics. Each function is defined for floats, under two names, and for
// doubles, to which other types convert.

#define KGEN_UNARY(name, single, wide)                                         \
  inline float name##f(float x) { return single; }                             \
  inline float name(float x) { return single; }                                \
  template <class Value> double name(Value value) { double x = value; return wide; }
#define KGEN_BINARY(name, single, wide)                                        \
  inline float name##f(float x, float y) { return single; }                    \
  inline float name(float x, float y) { return single; }                       \
  template <class Value, class Other> double name(Value left, Other right) {   \
    double x = left, y = right;                                                \
    return wide;                                                               \
  }
#define KGEN_LIBRARY(arity, name, ...)                                         \
  KGEN_##arity(name, __builtin_##name##f(__VA_ARGS__), __builtin_##name(__VA_ARGS__))
#define KGEN_FORMULA(arity, name, formula) KGEN_##arity(name, formula, formula)

KGEN_LIBRARY(UNARY, exp, x)
KGEN_LIBRARY(UNARY, exp2, x)
KGEN_LIBRARY(UNARY, expm1, x)
KGEN_LIBRARY(UNARY, log, x)
KGEN_LIBRARY(UNARY, log2, x)
KGEN_LIBRARY(UNARY, log1p, x)
KGEN_LIBRARY(UNARY, sqrt, x)
KGEN_LIBRARY(UNARY, sin, x)
KGEN_LIBRARY(UNARY, cos, x)
KGEN_LIBRARY(UNARY, tan, x)
KGEN_LIBRARY(UNARY, tanh, x)
KGEN_LIBRARY(UNARY, erf, x)
KGEN_LIBRARY(UNARY, fabs, x)
KGEN_LIBRARY(UNARY, floor, x)
KGEN_LIBRARY(UNARY, ceil, x)
KGEN_LIBRARY(UNARY, trunc, x)
KGEN_LIBRARY(UNARY, rint, x)
KGEN_LIBRARY(UNARY, cbrt, x)
KGEN_LIBRARY(UNARY, lgamma, x)
KGEN_LIBRARY(BINARY, pow, x, y)
KGEN_LIBRARY(BINARY, atan2, x, y)
KGEN_LIBRARY(BINARY, fmin, x, y)
KGEN_LIBRARY(BINARY, fmax, x, y)
KGEN_FORMULA(UNARY, rsqrt, 1 / sqrt(x))
KGEN_FORMULA(UNARY, log10, log(x) * 0.4342944819032518)
KGEN_FORMULA(UNARY, exp10, exp(x * 2.302585092994046))
KGEN_FORMULA(UNARY, sinh, (expm1(x) - expm1(-x)) / 2)
KGEN_FORMULA(UNARY, cosh, (exp(x) + exp(-x)) / 2)
KGEN_FORMULA(UNARY, atan, atan2(x, decltype(x)(1)))
KGEN_FORMULA(UNARY, asin, atan2(x, sqrt(1 - x * x)))
KGEN_FORMULA(UNARY, acos, atan2(sqrt(1 - x * x), x))
KGEN_FORMULA(UNARY, erfc, 1 - erf(x))
KGEN_FORMULA(UNARY, normcdf, (1 + erf(x * 0.7071067811865476)) / 2)
KGEN_FORMULA(UNARY, nearbyint, rint(x))
KGEN_FORMULA(UNARY, round, trunc(2 * x) - trunc(x))
KGEN_FORMULA(BINARY, fmod, x - y * trunc(x / y))
KGEN_FORMULA(BINARY, hypot, sqrt(x * x + y * y))
KGEN_FORMULA(BINARY, copysign, y < 0 ? -fabs(x) : fabs(x))
KGEN_FORMULA(BINARY, fdivide, x / y)

inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return !isnan(x) && !isinf(x); }
inline float fmaf(float x, float y, float z) { return x * y + z; }
inline double fma(double x, double y, double z) { return x * y + z; }
inline void sincosf(float x, float *s, float *c) { *s = sinf(x), *c = cosf(x); }

template <class Value> Value abs(Value x) { return x < 0 ? -x : x; }
inline float abs(float x) { return fabs(x); }
inline double abs(double x) { return fabs(x); }
template <class Value, class Other> auto min(Value x, Other y) { return x < y ? x : y; }
template <class Value, class Other> auto max(Value x, Other y) { return x > y ? x : y; }
inline float min(float x, float y) { return fmin(x, y); }
inline float max(float x, float y) { return fmax(x, y); }
inline double min(double x, double y) { return fmin(x, y); }
inline double max(double x, double y) { return fmax(x, y); }

#define __expf expf
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __powf powf
#define __sincosf sincosf
#define __fsqrt_rn sqrtf
#define __frsqrt_rn rsqrtf
#define __fdividef fdividef
#define __fdiv_rn fdividef
#define __fmaf_rn fmaf
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline int __float2int_rn(float x) { return rintf(x); }
inline int __float2int_rz(float x) { return x; }
inline int __float2int_rd(float x) { return floorf(x); }
inline long lrintf(float x) { return rintf(x); }
inline long lroundf(float x) { return roundf(x); }
inline float __int2float_rn(int x) { return x; }
inline int __mul24(int x, int y) { return x * y; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
constexpr float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
constexpr float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
constexpr int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
constexpr unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

// Narrow floats

#define KGEN_NARROW(name, Narrow)                                              \
  inline float __##name##2float(Narrow x) { return x; }                        \
  inline Narrow __float2##name(float x) { return x; }                          \
  inline Narrow __float2##name##_rn(float x) { return x; }                     \
  inline Narrow __int2##name##_rn(int x) { return float(x); }                  \
  inline Narrow __hadd(Narrow x, Narrow y) { return x + y; }                   \
  inline Narrow __hsub(Narrow x, Narrow y) { return x - y; }                   \
  inline Narrow __hmul(Narrow x, Narrow y) { return x * y; }                   \
  inline Narrow __hdiv(Narrow x, Narrow y) { return x / y; }                   \
  inline Narrow __hneg(Narrow x) { return -x; }                                \
  inline Narrow __habs(Narrow x) { return fabsf(x); }                          \
  inline Narrow __hmax(Narrow x, Narrow y) { return fmaxf(x, y); }             \
  inline Narrow __hmin(Narrow x, Narrow y) { return fminf(x, y); }             \
  inline Narrow __hfma(Narrow x, Narrow y, Narrow z) { return fmaf(x, y, z); } \
  inline bool __hgt(Narrow x, Narrow y) { return x > y; }                      \
  inline bool __hge(Narrow x, Narrow y) { return x >= y; }                     \
  inline bool __hlt(Narrow x, Narrow y) { return x < y; }                      \
  inline bool __hle(Narrow x, Narrow y) { return x <= y; }                     \
  inline bool __heq(Narrow x, Narrow y) { return x == y; }                     \
  inline Narrow hexp(Narrow x) { return expf(x); }                             \
  inline Narrow hlog(Narrow x) { return logf(x); }                             \
  inline Narrow hsqrt(Narrow x) { return sqrtf(x); }                           \
  inline Narrow hrsqrt(Narrow x) { return rsqrtf(x); }
KGEN_NARROW(half, half)
KGEN_NARROW(bfloat16, nv_bfloat16)
inline float2 __half22float2(half2 v) { return {v.x, v.y}; }
inline half2 __floats2half2_rn(float x, float y) { return {half(x), half(y)}; }
inline half2 __float22half2_rn(float2 v) { return {half(v.x), half(v.y)}; }
inline half2 __hadd2(half2 a, half2 b) { return {a.x + b.x, a.y + b.y}; }
inline half2 __hmul2(half2 a, half2 b) { return {a.x * b.x, a.y * b.y}; }

#ifdef __CUDA__
#pragma clang force_cuda_host_device end
#else
// Becomes whatever parameter it is passed for.
struct kgen_argument {
  const void *slot;
  template <class Value> operator Value() const { return *(const Value *)slot; }
};

// The compiler calls these by itself, and no C library is linked.
extern "C" __attribute__((no_builtin)) void *memset(void *to, int byte, unsigned long count) {
  while (count--) ((char *)to)[count] = byte;
  return to;
}
extern "C" __attribute__((no_builtin)) void *memcpy(void *to, const void *from, unsigned long count) {
  while (count--) ((char *)to)[count] = ((const char *)from)[count];
  return to;
}
// The bfloat16 goes back in the low bits of a float's register.
extern "C" float __truncsfbf2(float x) {
  unsigned bits = __float_as_uint(x);
  return __uint_as_float(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
extern "C" float __truncdfbf2(double x) { return __truncsfbf2(x); }
#endif
