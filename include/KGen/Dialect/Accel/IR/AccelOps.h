#ifndef KGEN_DIALECT_ACCEL_IR_ACCELOPS_H
#define KGEN_DIALECT_ACCEL_IR_ACCELOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "KGen/Dialect/Accel/IR/AccelDialect.h.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/Accel/IR/AccelOps.h.inc"

namespace mlir::kgen::accel {

/// The name of the memory that a buffer lies in.
inline StringRef getMemoryName(Value buffer) {
  return cast<StringAttr>(cast<MemRefType>(buffer.getType()).getMemorySpace());
}

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_IR_ACCELOPS_H
