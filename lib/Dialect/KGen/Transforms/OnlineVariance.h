#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_ONLINEVARIANCE_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_ONLINEVARIANCE_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

/// If `op` sums the squared distances of long rows from their own means, and
/// the kernel has no other reason to pass over them twice, gives it a state
/// that needs no mean beforehand: a count, a mean and such a sum.
void rewriteVariance(KernelBuilder &builder, Operation *op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_ONLINEVARIANCE_H
