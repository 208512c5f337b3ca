#include "KGen/Dialect/KGen/IR/KGenDialect.h"

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"

using namespace mlir;
using namespace mlir::kgen;

#include "KGen/Dialect/KGen/IR/KGenDialect.cpp.inc"

void KGenDialect::initialize() {
  registerAttributes();
  registerDefinitionOps();
  registerKernelOps();
  registerProgramOps();
  registerScalarOps();
  addOperations<ArgSortOp, EarlierOp, OpenSizeOp, ScatterOp, SendOp,
                UniformOp>();
  addOperations<BucketOp, ViewOp>();
}

Operation *KGenDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
