#include "KGen/Dialect/KGen/IR/RangeOps.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/RangeOps.cpp.inc"
