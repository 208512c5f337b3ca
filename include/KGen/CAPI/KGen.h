// Compiling and running an operator from C, or from any language that calls it.
//
// Every function may be called from any thread. Strings end in a zero byte.

#ifndef KGEN_CAPI_KGEN_H
#define KGEN_CAPI_KGEN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The tools' exit statuses.
typedef enum {
  KGEN_OK = 0,
  KGEN_WRONG = 1,
  KGEN_BAD_INPUT = 2,
  KGEN_MISSING = 3,
} kgen_status;

/// Why this thread's last failed call failed.
const char *kgen_get_error(void);

/// A parsed definition, and the code that has been compiled from it.
typedef struct kgen_definition kgen_definition;

/// A definition's code for one device and one set of sizes and views. It keeps
/// that code loaded, and may outlive the definition.
typedef struct kgen_operator kgen_operator;

/// A tensor, or a scalar.
typedef struct {
  const char *name;
  /// Such as "bfloat16".
  const char *type;
  const int64_t *shape;
  int32_t rank;
  int32_t is_scalar;
} kgen_tensor;

typedef struct {
  const kgen_tensor *inputs;
  const kgen_tensor *outputs;
  int32_t input_count;
  int32_t output_count;
} kgen_signature;

/// Reads a definition from `text`, or from the file `name` if `text` is null.
kgen_status kgen_definition_create(const char *name, const char *text,
                                   kgen_definition **result);
void kgen_definition_destroy(kgen_definition *definition);

/// At the default sizes. It lives as long as the definition.
const kgen_signature *
kgen_definition_get_signature(const kgen_definition *definition);

typedef struct {
  const char *name;
  int64_t size;
} kgen_axis;

/// How an input or an output lies in memory.
typedef struct {
  const char *name;
  const int64_t *shape;
  /// In elements. They may be negative, and for a pure input 0.
  const int64_t *strides;
  int32_t rank;
  /// Whether its address may be other than a multiple of 16 bytes.
  int32_t is_unaligned;
} kgen_view;

#define KGEN_CPU (-1)
/// Runs a GPU's kernels on the CPU's memory.
#define KGEN_EMULATOR (-2)

typedef struct {
  /// A GPU's ordinal, `KGEN_CPU` or `KGEN_EMULATOR`.
  int32_t device;
  /// These sizes replace the defaults. Only an input's name and shape count.
  int32_t axis_count;
  int32_t input_count;
  const kgen_axis *axes;
  const kgen_tensor *inputs;
  /// A schedule's text, or null to let KGen choose.
  const char *schedule;
  /// For an operator. A tensor with no view is dense, row-major and aligned to
  /// 16 bytes. A view sets no size, and must have the shape that results.
  const kgen_view *views;
  int32_t view_count;
} kgen_options;

/// Compiles the definition, unless it has code for the same views and for
/// dynamic axes in the same buckets, or the cache has the program.
kgen_status kgen_operator_create(kgen_definition *definition,
                                 const kgen_options *options,
                                 kgen_operator **result);
void kgen_operator_destroy(kgen_operator *op);

typedef struct {
  kgen_signature signature;
  int64_t workspace_bytes;
  /// The schedule that was applied.
  const char *schedule;
  /// What the compiler warned of; empty if it did not, or did not run.
  const char *warnings;
  /// Its program in the cache.
  const char *cache_key;
} kgen_operator_info;

/// It lives as long as the operator.
const kgen_operator_info *kgen_operator_get_info(const kgen_operator *op);

typedef union {
  /// A tensor's element with all subscripts 0, on the operator's device.
  void *tensor;
  /// A scalar of any float type, to which it is rounded.
  double real;
  /// Any other scalar, whose type must hold it.
  int64_t integer;
} kgen_argument;

/// `arguments` holds the inputs and then the outputs. An output with an input's
/// name is updated in place, and has its address; no output may overlap any
/// other tensor. The workspace is aligned to 16 bytes, and may hold anything.
/// On a GPU this queues work on `stream`, a
/// `CUstream`, and neither allocates nor waits; the CPU ignores the stream.
kgen_status kgen_operator_run(const kgen_operator *op,
                              const kgen_argument *arguments, void *workspace,
                              void *stream);

/// Waits for what is queued on a GPU's stream, and reports any kernel's fault.
kgen_status kgen_stream_wait(int32_t device, void *stream);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_KGEN_H
