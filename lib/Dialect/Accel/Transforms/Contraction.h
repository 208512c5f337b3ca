// A product of strided views, and the blocks in which a chip takes it.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_CONTRACTION_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_CONTRACTION_H

#include "KGen/Target/Accelerator.h"
#include "mlir/Support/LLVM.h"

namespace mlir::kgen::accel {

struct View {
  int64_t offset = 0;
  SmallVector<int64_t> strides;
};

/// What an `accel.product` says, without its tensors.
struct Contraction {
  /// Where one of the intrinsic's dimensions stands among the ranges.
  unsigned getPosition(Dim dim) const {
    return dim == K ? ranges.size() - 1 : ranges.size() - sums - 2 + dim;
  }

  /// Along the rows and the columns of an operand's tile.
  std::array<unsigned, 2> getPositions(Role role) const {
    auto [rows, columns] = matrix->getDims(role);
    return {getPosition(rows), getPosition(columns)};
  }

  double countMatrixCalls() const;

  const MatrixIntrinsic *matrix = nullptr;
  SmallVector<int64_t> ranges;
  unsigned sums = 1;
  std::array<View, 3> views;
  std::optional<View> addend;
};

/// A nest of loops over a contraction's indices, with the sums innermost.
struct Blocking {
  /// The one that loads the fewest bytes of those that fit the chip.
  static Blocking choose(const Accelerator &target,
                         const Contraction &contraction);

  /// How many loops stand around the load of `a` or `b`.
  unsigned getDepth(const Contraction &contraction, Role role) const;

  /// The position of each loop's index, outermost first.
  SmallVector<unsigned> order;
  /// By position.
  SmallVector<int64_t> steps;
  /// Of each operand's buffer.
  std::array<int64_t, 3> addresses = {};
};

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_CONTRACTION_H
