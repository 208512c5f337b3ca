// The runtime's element types as MLIR types.

#ifndef KGEN_DIALECT_KGEN_IR_ELEMENTTYPES_H
#define KGEN_DIALECT_KGEN_IR_ELEMENTTYPES_H

#include "KGen/Runtime/ElementType.h"
#include "mlir/IR/Types.h"

namespace mlir::kgen {

/// Integers are signless, but for ui8; a bool is an i1.
Type getStorageType(::kgen::ElementType type, MLIRContext *context);

/// The inverse of `getStorageType`, if a tensor can hold `type`.
std::optional<::kgen::ElementType> getRuntimeType(Type type);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_ELEMENTTYPES_H
