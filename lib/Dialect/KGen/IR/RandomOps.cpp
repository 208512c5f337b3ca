#include "KGen/Dialect/KGen/IR/RandomOps.h"

#include "mlir/IR/TypeUtilities.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/RandomOps.cpp.inc"
