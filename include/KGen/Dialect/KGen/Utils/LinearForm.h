// Comparisons of indices that are linear, and so take their extremes at
// corners.

#ifndef KGEN_DIALECT_KGEN_UTILS_LINEARFORM_H
#define KGEN_DIALECT_KGEN_UTILS_LINEARFORM_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/MapVector.h"
#include <optional>

namespace mlir::kgen {

/// The condition `sum(coefficient * term) + constant >= 0`.
struct LinearForm {
  /// Gives the value that a value merely repeats, or the value itself.
  using SkipFn = Value (*)(Value);

  llvm::MapVector<Value, int64_t> terms;
  int64_t constant = 0;
  /// Larger multiples stay terms. At this default no sum of terms overflows.
  int64_t maxCoefficient = 1 << 12;

  /// Expands a signed comparison of i64 scalars, tiles or tensors of a kernel.
  /// Whatever is no sum, difference or small multiple becomes a term.
  static std::optional<LinearForm> match(Value condition,
                                         SkipFn skip = nullptr);

  /// Adds `coefficient * value`, expanded likewise.
  void add(Value value, int64_t coefficient, SkipFn skip = nullptr);

  /// Data may hold the largest integer to mean "no limit". Terms clamped to
  /// this compare with any index as before, and their sum cannot wrap.
  static constexpr int64_t kFar = int64_t{1} << 44;

private:
  int visits = 0;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_LINEARFORM_H
