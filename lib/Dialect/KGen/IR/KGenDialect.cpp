#include "KGen/Dialect/KGen/IR/KGenDialect.h"

using namespace mlir;
using namespace mlir::kgen;

#include "KGen/Dialect/KGen/IR/KGenDialect.cpp.inc"

void KGenDialect::initialize() {
  registerAttributes();
  registerDefinitionOps();
  registerKernelOps();
  registerProgramOps();
  registerScalarOps();
}

Operation *KGenDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
