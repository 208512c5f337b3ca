// A thread that loads the same resident elements for every message can record
// them once, in shared memory, and replay them. That needs no knowledge of
// tiles or layouts: the place on the tape follows from the iterations of the
// loops around the load, and neighbouring threads have neighbouring places.

#ifndef KGEN_DIALECT_RING_TRANSFORMS_TAPE_H
#define KGEN_DIALECT_RING_TRANSFORMS_TAPE_H

#include "KGen/Dialect/Ring/IR/RingOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::kgen::ring {

/// One stage's loads of resident inputs.
class Tape {
public:
  struct Load {
    LLVM::LoadOp op;
    StringAttr input;
    /// What it takes of each block's shared memory; nothing if its addresses or
    /// their count depend on the message.
    std::optional<double> bytes;
  };

  /// `stage` will run on a grid of exactly `gridBlocks`.
  Tape(StageOp stage, int64_t gridBlocks);

  ArrayRef<Load> getLoads() const { return loads; }

  /// Makes the stage replay `chosen`, and adds the stage that records them.
  void record(ArrayRef<Load> chosen);

private:
  bool isSteady(Value value);
  ConstantIntRanges getRange(Value value);
  std::optional<double> countTrips(scf::ForOp loop);
  std::optional<double> countBytes(LLVM::LoadOp load);
  Value getPlace(LLVM::LoadOp load, Value tape, int64_t offset);

  StageOp stage;
  LLVM::LLVMFuncOp function;
  int64_t gridBlocks;
  SmallVector<Load> loads;
  DenseMap<Value, bool> steady;
  DenseMap<Value, ConstantIntRanges> ranges;
};

} // namespace mlir::kgen::ring

#endif // KGEN_DIALECT_RING_TRANSFORMS_TAPE_H
