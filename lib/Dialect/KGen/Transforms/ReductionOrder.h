#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_REDUCTIONORDER_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_REDUCTIONORDER_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// Which of a kernel's reductions must be finished before which.
class ReductionOrder {
public:
  explicit ReductionOrder(ArrayRef<Operation *> ops);

  ArrayRef<Operation *> getReductions() const { return reductions; }

  /// Whether `op` cannot start until `reduction` is finished.
  bool waitsFor(Operation *op, Operation *reduction) const {
    return needs.at(op).finished.contains(reduction);
  }

  /// The ops through which a reduction uses maxima that may still be running.
  ArrayRef<CentreOp> getCentres(Operation *reduction) const {
    return needs.at(reduction).centres.getArrayRef();
  }

private:
  struct Needs {
    llvm::SmallPtrSet<Operation *, 4> finished;
    SetVector<CentreOp> centres;
  };

  SmallVector<Operation *> reductions;
  DenseMap<Operation *, Needs> needs;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_REDUCTIONORDER_H
