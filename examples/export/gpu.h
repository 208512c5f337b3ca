/* Memory that the host and the first GPU share, from the CUDA driver alone. */

#ifndef GPU_H
#define GPU_H

#include "problem.h"
#include <cuda.h>

static void *allocate_on_gpu(size_t bytes) {
  CUdevice device;
  CUcontext context;
  CUdeviceptr memory = 0;
  require(!cuInit(0) && !cuDeviceGet(&device, 0) &&
              !cuDevicePrimaryCtxRetain(&context, device) &&
              !cuCtxSetCurrent(context) &&
              !cuMemAllocManaged(&memory, bytes + 1, CU_MEM_ATTACH_GLOBAL),
          "cannot allocate memory on the GPU");
  return (void *)memory;
}

static void wait_for_gpu(void) {
  require(!cuCtxSynchronize(), "a kernel has failed");
}

#endif
