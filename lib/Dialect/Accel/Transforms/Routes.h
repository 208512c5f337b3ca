// Which DMA intrinsic can move a block, and in which pieces.

#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_ROUTES_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_ROUTES_H

#include "KGen/Target/Accelerator.h"

namespace mlir::kgen::accel {

/// A block that starts at an aligned address on the chip. Rows and columns are
/// the chip's, and all numbers count elements.
struct Transfer {
  bool isPadded() const { return valid != extents; }
  bool isAllPadding() const { return valid[0] == 0 || valid[1] == 0; }

  Direction direction;
  ElementType type;
  const ChipMemory *memory;
  /// The distance between rows on the chip.
  int64_t pitch;
  Extents extents, valid;
  /// On the host.
  Extents strides;
  /// What its offset on the host is known to be a multiple of.
  int64_t divisor;
};

struct Route {
  const DmaIntrinsic *dma;
  /// What one call moves, short of the edges.
  Extents step;
  /// What the calls move together, from the block's first corner on.
  Extents covered;
};

/// Whether some intrinsic can move a block of any extents.
bool hasFreeExtents(const Accelerator &target, const Transfer &transfer);

/// The way straight to or from the tensor that moves the most in a call.
std::optional<Route> findDirectRoute(const Accelerator &target,
                                     const Transfer &transfer);

/// Likewise by way of a staging tile, whose layout suits any intrinsic. It
/// covers the whole block.
std::optional<Route> findStagedRoute(const Accelerator &target,
                                     const Transfer &transfer);

/// The strides on the host of a piece whose rows are as close as they may be.
Extents getPackedStrides(const Route &route, ElementType type);

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_ROUTES_H
