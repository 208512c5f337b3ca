#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

using namespace mlir;
using namespace mlir::kgen;

#include "KGen/Dialect/KGen/IR/DefinitionOpsEnums.cpp.inc"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/DefinitionOps.cpp.inc"

void KGenDialect::registerDefinitionOps() {
  addOperations<
#define GET_OP_LIST
#include "KGen/Dialect/KGen/IR/DefinitionOps.cpp.inc"
      >();
}
