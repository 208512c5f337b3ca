// A kernel's contractions as products of matrices that all have the same rows,
// and the tiles of them that fit a multiprocessor.

#ifndef KGEN_SCHEDULE_ORIENTATION_H
#define KGEN_SCHEDULE_ORIENTATION_H

#include "Fetching.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Schedule/Schedule.h"

namespace mlir::kgen {

class Orientation {
public:
  /// One panel of shared memory, and one wgmma's rows.
  static constexpr int64_t kPanel = 64;
  static constexpr int64_t kMaxColumns = 256;

  struct Shape {
    int64_t rows;
    int64_t columns;
    int64_t warpgroups;
    bool pingPong;
    /// The dimension along which pairs of blocks form clusters, or null.
    StringAttr paired = {};

    int64_t getStagingBytes(const Target &target) const {
      return target.hasWgmma ? warpgroups * tile::kStagingBytesPerWarpgroup : 0;
    }
    int64_t countSlabs() const {
      return rows / kPanel / (pingPong ? 1 : warpgroups);
    }
    /// Without wgmma, a warp reads all the columns' operand for its few rows.
    double getWarpSlowdown() const {
      return 1.2 + 1.0 / static_cast<double>(countSlabs()) +
             16.0 / static_cast<double>(columns);
    }
  };

  /// The kernel with the rows of one operand of its first contraction.
  static std::optional<Orientation> orient(const KernelFacts &facts, int side);

protected:
  /// The dimensions of one contraction that are tiled, besides the rows.
  struct Roles {
    linalg::ContractOp op;
    StringAttr columns;
    StringAttr summed;
  };

  bool fits(Shape shape, const Target &target) const;
  NamedSizes getTile(Shape shape) const;
  double countTiles(ArrayRef<StringAttr> dims, const NamedSizes &tile) const;
  int64_t countStages(const NamedSizes &tile, int64_t sharedBytes) const;
  /// How the operand that has `dim` arrives.
  Fetch getFetch(Roles product, StringAttr dim) const;

  const KernelFacts &facts;
  StringAttr rows;
  SmallVector<Roles> products;
  /// Whether one product's operand is computed from another's result.
  bool isChained = false;

private:
  Orientation(const KernelFacts &facts, StringAttr rows)
      : facts(facts), rows(rows) {}
  static std::optional<Orientation> match(const KernelFacts &facts,
                                          StringAttr rows);

  bool holdsOnlyMatrices() const;
  bool needsWholePanels(StringAttr dim) const;
  bool needsWholeTiles(StringAttr dim) const;
  int64_t getPanelWidth(StringAttr dim, int64_t bytes) const;
  bool fitsRegisters(const NamedSizes &tile, Shape shape,
                     const Target &target) const;
};

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_ORIENTATION_H
