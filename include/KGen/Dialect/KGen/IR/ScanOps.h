#ifndef KGEN_DIALECT_KGEN_IR_SCANOPS_H
#define KGEN_DIALECT_KGEN_IR_SCANOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ScanOps.h.inc"

#endif // KGEN_DIALECT_KGEN_IR_SCANOPS_H
