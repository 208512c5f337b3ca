// The rings that a kernel will have, and how they share out shared memory.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_RINGS_H
#define KGEN_DIALECT_TILE_TRANSFORMS_RINGS_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Staging.h"

namespace mlir::kgen::tile {

/// The operands that travel in one slot.
struct Ring {
  /// The block that takes one slot each time it runs.
  Block *block;
  /// Products that depend on one another need their operands at different
  /// times.
  int phase;
  SmallVector<StagedOperand> operands = {};
  SetVector<Operation *> users = {};
  int64_t stages = 1;
  RingOp op = {};
  /// Whether its slots are filled once, for all the block's items.
  bool isResident = false;

  bool hasHalo() const {
    return llvm::any_of(operands,
                        [](const auto &each) { return each.halo.has_value(); });
  }
};

/// Gives each ring its slots. `items` is null if a block has just one. With
/// `mayKeep`, an operand may move to a resident ring of its own.
void chooseStages(std::vector<Ring> &rings, KernelOp kernel,
                  TensorCoresAttr choice, int64_t sharedBytes, scf::ForOp items,
                  bool mayKeep);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_RINGS_H
