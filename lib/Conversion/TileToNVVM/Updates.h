// Keeps a kernel's loads of a tensor that it updates in place ahead of its
// stores. They are in that order already, but only within each thread.

#ifndef KGEN_CONVERSION_TILETONVVM_UPDATES_H
#define KGEN_CONVERSION_TILETONVVM_UPDATES_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Thread.h"

namespace mlir::kgen::tile {

/// If `op` stores elements that other threads load, waits for those threads.
void awaitReaders(Operation *op, Thread &thread);

/// Takes back the promise that the lowered loads of such tensors are invariant,
/// which would let LLVM and ptxas move them past the stores.
void orderUpdatedLoads(KernelOp kernel, Thread &thread);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_UPDATES_H
