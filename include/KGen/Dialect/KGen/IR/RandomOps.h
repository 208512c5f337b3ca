#ifndef KGEN_DIALECT_KGEN_IR_RANDOMOPS_H
#define KGEN_DIALECT_KGEN_IR_RANDOMOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/RandomOps.h.inc"

#endif // KGEN_DIALECT_KGEN_IR_RANDOMOPS_H
