// Whether a tiled kernel may write a tensor over one that it reads.

#ifndef KGEN_SCHEDULE_OVERWRITING_H
#define KGEN_SCHEDULE_OVERWRITING_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// Why the kernel's argument `updated` cannot share the memory of its argument
/// `old`; empty if it can.
StringRef findOverwriteHazard(BlockArgument old, BlockArgument updated);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_OVERWRITING_H
