// Comparisons of indices that are linear, and so take their extremes at a
// tile's corners.

#ifndef KGEN_DIALECT_TILE_ANALYSIS_LINEARCONDITION_H
#define KGEN_DIALECT_TILE_ANALYSIS_LINEARCONDITION_H

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::kgen::tile {

/// The condition `sum(coefficient * scalar) + variation >= 0`, where the
/// variation stays between two constants over the tile.
struct LinearCondition {
  llvm::MapVector<Value, int64_t> scalars;
  /// Further terms, such as loaded bounds, of which nothing is known.
  llvm::MapVector<Value, int64_t> tiles;
  int64_t lowest = 0;
  int64_t highest = 0;

  /// Gives nothing unless `condition` is a signed comparison of sums with
  /// small constant coefficients.
  static std::optional<LinearCondition> match(Value condition);

  /// The sum of the scalars' terms and `variation`, without the tiles'.
  Integer build(ImplicitLocOpBuilder &builder, int64_t variation) const;
};

/// A test of scalars for whether a mask holds over the whole of its tile.
class Interior {
public:
  /// Gives nothing unless `mask` is a conjunction of linear conditions.
  static std::optional<Interior> match(Value mask);

  Integer build(ImplicitLocOpBuilder &builder) const;

private:
  LogicalResult collect(Value condition);

  SmallVector<LinearCondition> conjuncts;
};

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_ANALYSIS_LINEARCONDITION_H
