#ifndef KGEN_DIALECT_KGEN_IR_KGENATTRS_H
#define KGEN_DIALECT_KGEN_IR_KGENATTRS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_ATTRDEF_CLASSES
#include "KGen/Dialect/KGen/IR/KGenAttrs.h.inc"

namespace mlir::kgen {

/// Where a lowered kernel carries its GridAttr and its TensorMapAttrs.
constexpr StringLiteral kGridAttrName = "kgen.grid";
constexpr StringLiteral kTensorMapAttrName = "kgen.tensor_map";

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_KGENATTRS_H
