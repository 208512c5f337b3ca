#ifndef KGEN_DIALECT_KGEN_IR_PROGRAMOPS_H
#define KGEN_DIALECT_KGEN_IR_PROGRAMOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ProgramOps.h.inc"

namespace mlir::kgen {

/// The size of each dimension of an input, a statement or a launch's result.
ValueRange getTensorSizes(Value tensor);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_PROGRAMOPS_H
