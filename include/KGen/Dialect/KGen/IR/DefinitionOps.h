#ifndef KGEN_DIALECT_KGEN_IR_DEFINITIONOPS_H
#define KGEN_DIALECT_KGEN_IR_DEFINITIONOPS_H

#include "KGen/Dialect/KGen/IR/KGenDialect.h"
#include "mlir/IR/OpImplementation.h"

#include "KGen/Dialect/KGen/IR/DefinitionOpsEnums.h.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/DefinitionOps.h.inc"

#endif // KGEN_DIALECT_KGEN_IR_DEFINITIONOPS_H
