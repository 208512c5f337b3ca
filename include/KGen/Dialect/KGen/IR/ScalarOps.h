#ifndef KGEN_DIALECT_KGEN_IR_SCALAROPS_H
#define KGEN_DIALECT_KGEN_IR_SCALAROPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ScalarOps.h.inc"

#endif // KGEN_DIALECT_KGEN_IR_SCALAROPS_H
