#ifndef KGEN_DIALECT_KGEN_IR_CALLOPS_H
#define KGEN_DIALECT_KGEN_IR_CALLOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/CallOps.h.inc"

namespace mlir::kgen {

/// A plan takes each dynamic stride of a view as an axis of this name.
/// `position` counts in the view's order.
std::string getStrideName(StringRef tensor, size_t position);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_CALLOPS_H
