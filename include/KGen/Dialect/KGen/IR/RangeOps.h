#ifndef KGEN_DIALECT_KGEN_IR_RANGEOPS_H
#define KGEN_DIALECT_KGEN_IR_RANGEOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/RangeOps.h.inc"

namespace mlir::kgen {

/// On the iota of a kernel's dimension whose size was open.
constexpr StringLiteral kOpenAttrName = "kgen.open";

/// `size` may be null.
inline bool isOpenSize(Value size) {
  return size && size.getDefiningOp<OpenSizeOp>();
}

/// Whether any index of a statement or a reduction has an open size.
inline bool hasOpenSize(Operation *op) {
  return llvm::any_of(op->getOperands(), isOpenSize);
}

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_RANGEOPS_H
