/* Calls the C that `kgen-run mlp_784.json --emit c` prints. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

extern const int64_t mlp_784_workspace_bytes;
void mlp_784_run(const float *image, const float *w1, const float *b1,
                 const float *w2, const float *b2, float *y, char *workspace);

/* 64 bytes are more alignment than either example target asks for. */
static float *tensor(int count, float value) {
  float *elements = aligned_alloc(64, count * sizeof(float));
  for (int i = 0; i < count; ++i)
    elements[i] = value;
  return elements;
}

int main(void) {
  float *y = tensor(512, 0);
  mlp_784_run(tensor(784, 0.5f), tensor(784 * 512, 0.25f), tensor(512, 2),
              tensor(512 * 512, 0.125f), tensor(512, 1), y,
              aligned_alloc(64, mlp_784_workspace_bytes));
  /* 512 * (784 * 0.5 * 0.25 + 2) * 0.125 + 1 = 6401 */
  printf("y[0] = %g, y[511] = %g\n", y[0], y[511]);
  return 0;
}
