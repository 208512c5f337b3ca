#include "UsedElements.h"

#include "Algebra.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScanOps.h"

using namespace mlir;
using namespace mlir::kgen;

bool mlir::kgen::isElementwise(Value value) {
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *op = slice[next].getDefiningOp();
    if (!op)
      continue;
    if (isa<ScanOp, MaskOp, CentreOp>(op) || !getReducedDims(op).empty())
      return false;
    slice.insert_range(op->getOperands());
  }
  return true;
}

Value mlir::kgen::clearUnused(KernelBuilder &builder, Value operand,
                              ArrayRef<StringAttr> dims, MaskOp sum) {
  SmallVector<Value> conditions = sum.getConditions(), rows;
  if (!llvm::all_of(conditions, isElementwise))
    return {};
  for (Value iota : sum.getAlong())
    conditions.push_back(
        builder.compare(arith::CmpIPredicate::slt, iota,
                        builder.getSize(iota.getDefiningOp<IotaOp>())));
  for (StringAttr dim : builder.unite(conditions)) {
    if (builder.getIota(dim)->hasAttr(kOpenAttrName))
      return {};
    if (!llvm::is_contained(dims, dim))
      rows.push_back(builder.getIota(dim));
  }
  if (rows.empty())
    return {};

  Value no = builder.getConstant(builder.getI1Type(), 0);
  Value yes = builder.getConstant(builder.getI1Type(), 1);
  Value used = builder.reduceWith<arith::OrIOp>(
      builder.mask(yes, conditions, rows, no), no, rows);
  used.getDefiningOp()->setAttr(kUsedAttrName, builder.getUnitAttr());
  return builder.mask(operand, used, {},
                      builder.getConstant(getElementTypeOrSelf(operand), 0));
}
