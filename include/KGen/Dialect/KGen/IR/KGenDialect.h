#ifndef KGEN_DIALECT_KGEN_IR_KGENDIALECT_H
#define KGEN_DIALECT_KGEN_IR_KGENDIALECT_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dialect.h"

#include "KGen/Dialect/KGen/IR/KGenDialect.h.inc"

#endif // KGEN_DIALECT_KGEN_IR_KGENDIALECT_H
