#include "KGen/Dialect/KGen/Utils/Precision.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

using namespace mlir;
using namespace mlir::kgen;

/// Float8 products are added with about 14 bits, and by truncating, so terms of
/// one sign all err the same way. On an H100 this many err by 6e-4, and twice
/// as many by more than the tolerance.
constexpr int64_t kFloat8Stretch = 128;

static Type getTakenType(Value operand, Value other) {
  Type type = getElementTypeOrSelf(operand);
  if (type.isInteger(16))
    return IntegerType::get(type.getContext(), 8, IntegerType::Unsigned);
  return type.isF32() ? getElementTypeOrSelf(other) : type;
}

OperandTypes::OperandTypes(linalg::ContractOp op)
    : lhs(getTakenType(op.getInputs()[0], op.getInputs()[1])),
      rhs(getTakenType(op.getInputs()[1], op.getInputs()[0])) {}

int64_t OperandTypes::getLongestStretch() const {
  auto getLargest = [](Type type) -> int64_t {
    return type.isUnsignedInteger() ? UINT8_MAX : -INT8_MIN;
  };
  if (lhs.isInteger())
    return INT32_MAX / (getLargest(lhs) * getLargest(rhs));
  return getBytes() == 1 ? kFloat8Stretch : INT64_MAX;
}

ReadOp mlir::kgen::getWholeRead(Value operand) {
  if (auto mask = operand.getDefiningOp<MaskOp>();
      mask && mask.getConditions().empty())
    operand = mask.getValue();
  if (MappedOp mapped = getMappedOp(operand);
      mapped.is<ConvertOp>() && getElementTypeOrSelf(operand).isInteger(16))
    operand = mapped.operands.front();
  return operand.getDefiningOp<ReadOp>();
}

void mlir::kgen::copyPrecision(Operation *from, linalg::ContractOp to) {
  if (Attribute mark = from->getAttr(kTFloat32AttrName))
    to->setAttr(kTFloat32AttrName, mark);
}

bool mlir::kgen::needsPieces(linalg::ContractOp op) {
  return OperandTypes(op).lhs.isF32() && !op->hasAttr(kTFloat32AttrName);
}

bool mlir::kgen::keepsTolerance(linalg::ContractOp op) {
  auto isHidden = op->getAttrOfType<BoolAttr>(kTFloat32AttrName);
  return isHidden ? isHidden.getValue() : !needsPieces(op);
}

int64_t mlir::kgen::countSumRegisters(linalg::ContractOp op) {
  KernelBuilder builder(op->getParentOfType<KernelOp>());
  double terms = 1;
  for (StringAttr dim : getReducedDims(op)) {
    IotaOp iota = builder.getIota(dim);
    terms *=
        iota.getSize() ? INFINITY : static_cast<double>(iota.getExpectedSize());
  }
  int64_t longest = OperandTypes(op).getLongestStretch();
  if (longest == INT64_MAX || terms <= static_cast<double>(longest))
    return 1;
  return 1 + getElementTypeOrSelf(op.getType(0)).getIntOrFloatBitWidth() / 32;
}
