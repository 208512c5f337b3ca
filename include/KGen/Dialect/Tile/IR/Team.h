// A team is the threads that share each tile. It is a block or a part of one,
// unless the schedule spreads tiles over a cluster. The numbers of a layout's
// threads then run on from each block into the next.

#ifndef KGEN_DIALECT_TILE_IR_TEAM_H
#define KGEN_DIALECT_TILE_IR_TEAM_H

#include "mlir/IR/Operation.h"

namespace mlir::kgen::tile {

/// On a kernel whose team is a cluster: the count of its blocks.
constexpr StringLiteral kTeamBlocksAttrName = "tile.team_blocks";

/// On a loop that only finds the maximum (true) or the minimum of scalars. The
/// lanes of a warp may share out its iterations.
constexpr StringLiteral kExtremeAttrName = "tile.extreme";

inline int64_t getTeamBlocks(Operation *kernel) {
  auto blocks = kernel->getAttrOfType<IntegerAttr>(kTeamBlocksAttrName);
  return blocks ? std::max<int64_t>(blocks.getInt(), 1) : 1;
}

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_IR_TEAM_H
