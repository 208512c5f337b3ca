// Where a loop's taps only move an operand's lines along, one fetch with a few
// more lines serves them all.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_HALOS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_HALOS_H

#include "Staging.h"

namespace mlir::kgen::tile {

/// Gives an operand of `mma` a halo, if the loop around it only adds to the
/// numbers of its pixels.
void tryAddHalo(StagedOperand &operand, MmaOp mma);

/// The lines of a matrix with a halo that the current tap multiplies.
Value buildTap(ImplicitLocOpBuilder &builder, const StagedOperand &operand,
               Value matrix);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_HALOS_H
