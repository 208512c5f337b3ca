// What the passes on an accelerator's kernels share: the target, and loops
// whose edges are peeled.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_EMITTER_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_EMITTER_H

#include "KGen/Dialect/Accel/IR/AccelOps.h"
#include "KGen/Target/Accelerator.h"
#include "mlir/IR/Builders.h"

namespace mlir::kgen::accel {

/// Reads the file that a pass's option names, and reports errors at `root`.
FailureOr<Accelerator> loadTarget(Operation *root, StringRef path);

/// Equal parts of a range that follow each other.
struct Stretch {
  int64_t start, count, extent, valid;
};

/// Cuts `extent` into parts of at most `step`, of which `valid` is data.
SmallVector<Stretch> cut(int64_t extent, int64_t valid, int64_t step);

/// What an i64 is known to be a multiple of; 0 if it is zero.
int64_t getDivisor(Value value);

inline Extents toExtents(ArrayRef<int64_t> pair) { return {pair[0], pair[1]}; }

class Emitter : public ImplicitLocOpBuilder {
public:
  /// Inserts before `op`.
  explicit Emitter(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value constant(int64_t value);

  /// `base + sum(positions[i] * strides[i])`.
  Value advance(Value base, ValueRange positions, ArrayRef<int64_t> strides);

  /// Emits `body` for the start of each part, in a loop if there are several.
  /// Printed C calls the loop's variable `name`.
  void repeat(StringRef name, const Stretch &stretch,
              function_ref<void(Value)> body);

  /// Likewise for `count` steps from zero.
  void repeat(StringRef name, int64_t count, int64_t step,
              function_ref<void(Value)> body) {
    repeat(name, {0, count, step, step}, body);
  }
};

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_EMITTER_H
