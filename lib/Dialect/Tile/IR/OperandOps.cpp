#include "KGen/Dialect/Tile/IR/OperandOps.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/Tile/IR/OperandOps.cpp.inc"
