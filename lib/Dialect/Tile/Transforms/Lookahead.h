// Hides the latency of an operand that the consumers load themselves.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_LOOKAHEAD_H
#define KGEN_DIALECT_TILE_TRANSFORMS_LOOKAHEAD_H

#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::tile {

/// Makes each item load the matrices that the next one's `lhs` needs: before
/// its own product if a thread's `registers` hold both, and else just after. It
/// replaces the loop.
void loadAhead(scf::ForOp items, MmaOp mma, int64_t registers);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_LOOKAHEAD_H
