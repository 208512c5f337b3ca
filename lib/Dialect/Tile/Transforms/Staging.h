// How the operands of tensor cores get to shared memory.

#ifndef KGEN_DIALECT_TILE_TRANSFORMS_STAGING_H
#define KGEN_DIALECT_TILE_TRANSFORMS_STAGING_H

#include "Boxes.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::kgen::tile {

/// Further lines, with which one fetch serves all the iterations of a loop.
struct Halo {
  /// The loop's index, its value where the lines start earliest, and by how
  /// many lines it moves them.
  Value tap;
  int64_t firstTap, slope;
};

/// An operand that the producer provides.
struct StagedOperand {
  Value value;
  SharedType type;
  /// Its load, if it is that or a masked form of it, and a copy can bring it.
  /// The producer's threads compute all else, and the tiles that a mask cuts.
  LoadOp load = {};
  /// Set if the copy is TMA's.
  std::optional<Box> box = {};
  /// Otherwise, how many elements each `cp.async` takes.
  int64_t width = 0;
  /// Whether every block of the cluster needs the same elements.
  bool isMulticast = false;
  /// The scalars unless which TMA brings zeros, for a mask of whole tiles.
  SmallVector<Value> conditions = {};
  /// Set if it is no operand yet, but a box from which the consumers compute
  /// this product's.
  MmaOp rawFor = {};
  std::optional<Halo> halo = {};

  bool isMasked() const {
    return load && load != value.getDefiningOp() && conditions.empty();
  }
  bool needsThreads() const { return !box || isMasked(); }
};

/// Chooses the form of a cheap operand of `mma`, or says why it has none.
FailureOr<StagedOperand> planStaging(Value operand, MmaOp mma, int64_t cluster,
                                     bool hasTma,
                                     ProgressionAnalysis &analysis);

/// How many tiles of `operand` an item takes, one each time that `block` runs,
/// if they are few and the same for all `items`; otherwise 0.
int64_t countSharedTiles(Value operand, Block *block, scf::ForOp items);

/// Emits the producer's code that fills `matrix`. `indices` maps the consumer's
/// loop indices to the producer's.
void buildFill(ImplicitLocOpBuilder &builder, const StagedOperand &operand,
               Value matrix, const IRMapping &indices);

/// Sends a store of an accumulator's tile through shared memory, if it is a
/// matrix at least one line wide.
void tryStoreAsync(StoreOp store, StringAttr rows,
                   ProgressionAnalysis &analysis);

} // namespace mlir::kgen::tile

#endif // KGEN_DIALECT_TILE_TRANSFORMS_STAGING_H
