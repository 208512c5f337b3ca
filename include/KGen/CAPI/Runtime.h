// Running a compiled operator on a GPU, with no compiler. libKGenRuntime has
// these functions and `kgen_get_error`; libKGen has them too.
//
// Every function may be called from any thread.

#ifndef KGEN_CAPI_RUNTIME_H
#define KGEN_CAPI_RUNTIME_H

#include "KGen/CAPI/KGen.h"

#ifdef __cplusplus
extern "C" {
#endif

/// What `kgen-run --emit program` wrote, loaded on one GPU.
typedef struct kgen_program kgen_program;

/// `device` is a GPU's ordinal. The file is code, so it must be trusted, and
/// the same version of KGen must have written it.
kgen_status kgen_program_load(const char *path, int32_t device,
                              kgen_program **result);
void kgen_program_destroy(kgen_program *program);

typedef struct {
  const char *name;
  /// The dynamic axes, at the sizes that it was compiled for.
  const kgen_axis *axes;
  int32_t axis_count;
  /// At those sizes.
  kgen_signature signature;
} kgen_program_info;

/// It lives as long as the program.
const kgen_program_info *kgen_program_get_info(const kgen_program *program);

/// Here and below, `axes` holds a size for each dynamic axis, in order.
kgen_status kgen_program_get_workspace_bytes(const kgen_program *program,
                                             const int64_t *axes,
                                             int64_t *bytes);

/// Like `kgen_operator_run`. Tensors are dense, and aligned to 16 bytes.
kgen_status kgen_program_run(const kgen_program *program, const int64_t *axes,
                             const kgen_argument *arguments, void *workspace,
                             void *stream);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_RUNTIME_H
