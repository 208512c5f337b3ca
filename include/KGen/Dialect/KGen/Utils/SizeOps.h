#ifndef KGEN_DIALECT_KGEN_UTILS_SIZEOPS_H
#define KGEN_DIALECT_KGEN_UTILS_SIZEOPS_H

#include "KGen/Runtime/Size.h"
#include "mlir/IR/Operation.h"

namespace mlir::kgen {

/// The runtime's name for an op, if sizes may be computed with it.
std::optional<::kgen::Size::Op> getSizeOp(Operation *op);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_SIZEOPS_H
