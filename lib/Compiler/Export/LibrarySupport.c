/* What follows is the same in every library. */

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The part of cuda.h that is needed. */
typedef struct {
  _Alignas(128) uint64_t opaque[16];
} kgen_tensor_map;

typedef struct {
  int id;
  _Alignas(8) unsigned value[16];
} kgen_launch_attribute;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  kgen_launch_attribute *attributes;
  unsigned attribute_count;
} kgen_launch_config;

enum {
  KGEN_MULTIPROCESSOR_COUNT = 16,
  KGEN_MAX_DYNAMIC_SHARED_BYTES = 8,
  KGEN_CLUSTER_DIMENSION = 4,
  KGEN_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
  KGEN_L2_PROMOTION_128 = 2
};

/* Each function's name, the version of its symbol, and its parameters. */
#define KGEN_DRIVER(F) \
  F(cuInit, "", unsigned) \
  F(cuGetErrorString, "", int, const char **) \
  F(cuDeviceGet, "", int *, int) \
  F(cuDeviceGetAttribute, "", int *, int, int) \
  F(cuDevicePrimaryCtxRetain, "", void **, int) \
  F(cuDevicePrimaryCtxRelease, "_v2", int) \
  F(cuCtxPushCurrent, "_v2", void *) \
  F(cuCtxPopCurrent, "_v2", void **) \
  F(cuModuleLoadData, "", void **, const void *) \
  F(cuModuleUnload, "", void *) \
  F(cuModuleGetFunction, "", void **, void *, const char *) \
  F(cuFuncSetAttribute, "", void *, int, int) \
  F(cuLaunchKernelEx, "", const kgen_launch_config *, void *, void **, void **) \
  F(cuTensorMapEncodeTiled, "", kgen_tensor_map *, int, uint32_t, const void *, const int64_t *, \
    const int64_t *, const uint32_t *, const uint32_t *, int, int, int, int) \
  F(cuTensorMapEncodeIm2col, "", kgen_tensor_map *, int, uint32_t, const void *, const int64_t *, \
    const int64_t *, const int *, const int *, uint32_t, uint32_t, const uint32_t *, int, int, int, int)

typedef struct {
#define KGEN_DECLARE(name, version, ...) int (*name)(__VA_ARGS__);
  KGEN_DRIVER(KGEN_DECLARE)
  int device;
  void *context, *module;
} kgen_gpu;

/* One call of a public function. After a failure, its other steps do nothing. */
typedef struct {
  const char *error;
  const kgen_gpu *gpu;
  int has_context;
} kgen_call;

#define KGEN_HELPER static __attribute__((unused))

KGEN_HELPER __attribute__((format(printf, 3, 4))) void
kgen_demand(kgen_call *call, int holds, const char *format, ...) {
  static _Thread_local char text[512];
  va_list arguments;
  if (holds || call->error)
    return;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  call->error = text;
}

KGEN_HELPER void kgen_check(kgen_call *call, int status, const char *action) {
  const char *reason = NULL;
  if (status != 0)
    call->gpu->cuGetErrorString(status, &reason);
  kgen_demand(call, status == 0, "cannot %s: %s", action, reason ? reason : "unknown error");
}

#define KGEN_TRY(call, action, function, ...) \
  ((call)->error ? (void)0 : kgen_check(call, (call)->gpu->function(__VA_ARGS__), action))

/* `op` is one of + - * / % < >, where the last two give the lesser and the
   greater. Division rounds down. */
KGEN_HELPER int64_t kgen_size(kgen_call *call, int64_t a, char op, int64_t b) {
  int64_t result = 0;
  int fails = 0;
  if (op == '<' || op == '>') {
    result = (a < b) == (op == '<') ? a : b;
  } else if (op == '+') {
    fails = __builtin_add_overflow(a, b, &result);
  } else if (op == '-') {
    fails = __builtin_sub_overflow(a, b, &result);
  } else if (op == '*') {
    fails = __builtin_mul_overflow(a, b, &result);
  } else if (b == 0) {
    kgen_demand(call, 0, "a size divides by zero");
  } else if (b == -1) {
    fails = op == '/' && __builtin_sub_overflow((int64_t)0, a, &result);
  } else {
    int is_rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = op == '/' ? a / b - is_rounded_up : a % b + (is_rounded_up ? b : 0);
  }
  kgen_demand(call, !fails, "a size overflows 64 bits");
  return result;
}

/* `factors` holds an element's bytes, and then the shape. */
KGEN_HELPER int64_t kgen_bytes(kgen_call *call, const char *name, int count, const int64_t *factors) {
  int64_t bytes = 1;
  for (int i = 0; i < count; ++i) {
    kgen_demand(call, factors[i] >= 0, "a size of '%s' is negative", name);
    bytes = kgen_size(call, bytes, '*', factors[i]);
  }
  return bytes;
}

/* Where the next part of the workspace starts. */
KGEN_HELPER int64_t kgen_after(kgen_call *call, int64_t offset, int64_t bytes) {
  return kgen_size(call, offset, '+', kgen_size(call, bytes, '+', 255) & ~(int64_t)255);
}

typedef struct {
  const char *name;
  const void *start;
  int64_t bytes;
  int is_written;
} kgen_extent;

KGEN_HELPER void kgen_check_extents(kgen_call *call, int count, const kgen_extent *all) {
  for (const kgen_extent *a = all; a < all + count; ++a) {
    uintptr_t start = (uintptr_t)a->start;
    if (a->bytes == 0)
      continue;
    kgen_demand(call, start != 0, "'%s' is null", a->name);
    kgen_demand(call, start % 16 == 0, "'%s' is not aligned to 16 bytes", a->name);
    for (const kgen_extent *b = all; b < a; ++b)
      if (b->bytes != 0 && (a->is_written || b->is_written))
        kgen_demand(call, start >= (uintptr_t)b->start + b->bytes || (uintptr_t)b->start >= start + a->bytes,
                    "'%s' shares memory with '%s'", a->name, b->name);
  }
}

KGEN_HELPER void kgen_enter(kgen_call *call) {
  KGEN_TRY(call, "use the GPU", cuCtxPushCurrent, call->gpu->context);
  call->has_context = !call->error;
}

KGEN_HELPER const char *kgen_leave(kgen_call *call) {
  void *context;
  if (call->has_context)
    call->gpu->cuCtxPopCurrent(&context);
  return call->error;
}

/* Enters the device's primary context. The driver stays loaded for good. */
KGEN_HELPER void kgen_open(kgen_call *call, kgen_gpu *gpu, int ordinal) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  call->gpu = gpu;
  kgen_demand(call, driver != NULL, "the CUDA driver, libcuda.so.1, was not found");
  if (!driver)
    return;
#define KGEN_FIND(name, version, ...) \
  gpu->name = __extension__(int (*)(__VA_ARGS__)) dlsym(driver, #name version); \
  kgen_demand(call, gpu->name != NULL, "the CUDA driver is too old: it lacks " #name);
  KGEN_DRIVER(KGEN_FIND)
  KGEN_TRY(call, "start the CUDA driver", cuInit, 0);
  KGEN_TRY(call, "find the GPU", cuDeviceGet, &gpu->device, ordinal);
  KGEN_TRY(call, "open the GPU", cuDevicePrimaryCtxRetain, &gpu->context, gpu->device);
  kgen_enter(call);
}

/* For kernels whose blocks wait for one another. */
KGEN_HELPER void kgen_need_multiprocessors(kgen_call *call, int least) {
  int count = 0;
  KGEN_TRY(call, "count multiprocessors", cuDeviceGetAttribute, &count, KGEN_MULTIPROCESSOR_COUNT, call->gpu->device);
  kgen_demand(call, count >= least, "the kernels need %d multiprocessors, but the GPU has %d", least, count);
}

/* A cubin suits one generation of GPUs. The driver compiles PTX for later ones. */
KGEN_HELPER void kgen_load(kgen_call *call, kgen_gpu *gpu, const void *cubin, const void *ptx) {
  if (!call->error && (!ptx || gpu->cuModuleLoadData(&gpu->module, cubin) != 0))
    KGEN_TRY(call, "load the kernels", cuModuleLoadData, &gpu->module, ptx ? ptx : cubin);
}

KGEN_HELPER void kgen_find(kgen_call *call, void **function, const char *name, int shared_bytes) {
  KGEN_TRY(call, "find a kernel", cuModuleGetFunction, function, call->gpu->module, name);
  KGEN_TRY(call, "give a kernel its shared memory", cuFuncSetAttribute, *function,
           KGEN_MAX_DYNAMIC_SHARED_BYTES, shared_bytes);
}

KGEN_HELPER void kgen_close(const kgen_gpu *gpu) {
  kgen_call call = {NULL, gpu, 0};
  if (gpu->module) {
    kgen_enter(&call);
    KGEN_TRY(&call, "unload the kernels", cuModuleUnload, gpu->module);
    kgen_leave(&call);
  }
  if (gpu->context)
    gpu->cuDevicePrimaryCtxRelease(gpu->device);
}

/* How TMA reads or writes a tensor. Each list starts with the innermost dimension. */
typedef struct {
  const void *start;
  int element_bytes, swizzle_bytes, rank;
  int64_t sizes[5];
  uint32_t box[5], steps[5];
  int is_im2col, lower[3], upper[3];
} kgen_boxes;

/* An empty tensor has no map, and no kernel uses one. */
KGEN_HELPER void kgen_encode(kgen_call *call, kgen_tensor_map *map, kgen_boxes of) {
  int type = of.element_bytes == 8 ? 4 : of.element_bytes / 2;
  int swizzle = of.swizzle_bytes == 128 ? 3 : of.swizzle_bytes / 32;
  int64_t strides[5], stride = of.element_bytes;
  for (int i = 0; i < of.rank; ++i)
    strides[i] = stride = kgen_size(call, stride, '*', of.sizes[i]);
  if (stride == 0)
    return;
  if (of.is_im2col)
    KGEN_TRY(call, "encode a tensor map", cuTensorMapEncodeIm2col, map, type, of.rank, of.start, of.sizes,
             strides, of.lower, of.upper, of.box[0], of.box[of.rank - 1], of.steps, 0, swizzle,
             KGEN_L2_PROMOTION_128, 0);
  else
    KGEN_TRY(call, "encode a tensor map", cuTensorMapEncodeTiled, map, type, of.rank, of.start, of.sizes,
             strides, of.box, of.steps, 0, swizzle, KGEN_L2_PROMOTION_128, 0);
}

typedef struct {
  unsigned blocks, threads, cluster, shared_bytes;
  /* It may start before the stream's previous kernel ends, and waits by itself. */
  int starts_early;
} kgen_grid;

KGEN_HELPER void kgen_launch(kgen_call *call, void *function, kgen_grid grid, void **parameters, void *stream) {
  kgen_launch_attribute attributes[2];
  kgen_launch_config config = {{grid.blocks, 1, 1}, {grid.threads, 1, 1}, grid.shared_bytes, stream, attributes, 0};
  if (grid.cluster > 1)
    attributes[config.attribute_count++] = (kgen_launch_attribute){KGEN_CLUSTER_DIMENSION, {grid.cluster, 1, 1}};
  if (grid.starts_early)
    attributes[config.attribute_count++] = (kgen_launch_attribute){KGEN_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  KGEN_TRY(call, "launch a kernel", cuLaunchKernelEx, &config, function, parameters, NULL);
}
