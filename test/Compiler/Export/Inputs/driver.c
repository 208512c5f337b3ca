/* A stand-in for an H100's driver, which prints tensor maps and launches. */

#include <stdint.h>
#include <stdio.h>

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  const struct {
    unsigned id, padding, value[16];
  } *attributes;
  unsigned attribute_count;
} config;

int cuDeviceGetAttribute(int *value, int attribute) {
  *value = attribute == 75 ? 9 : attribute == 76 ? 0 : 132;
  return 0;
}

int cuModuleGetFunction(const char **function, void *module, const char *name) {
  *function = name;
  return 0;
}

int cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *start,
                           const int64_t *sizes, const int64_t *strides,
                           const uint32_t *box, const uint32_t *steps,
                           int interleave, int swizzle, int promotion,
                           int fill) {
  printf("map of %p: type %d, sizes", start, type);
  for (uint32_t i = 0; i < rank; ++i)
    printf(" %ld", sizes[i]);
  for (uint32_t i = 0; i < rank; ++i)
    printf(", box %u by %u, stride %ld", box[i], steps[i],
           i > 0 ? strides[i - 1] : 0);
  printf(", modes %d %d %d %d\n", interleave, swizzle, promotion, fill);
  return 0;
}

int cuLaunchKernelEx(const config *of, const char *name) {
  printf("launch %s: %u blocks of %u, %u bytes", name, of->grid[0],
         of->block[0], of->shared_bytes);
  for (unsigned i = 0; i < of->attribute_count; ++i)
    printf(", attribute %u = %u", of->attributes[i].id,
           of->attributes[i].value[0]);
  puts("");
  return 0;
}
