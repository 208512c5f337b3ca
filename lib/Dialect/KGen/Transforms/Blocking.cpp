#include "Blocking.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Reindexer.h"

using namespace mlir;
using namespace mlir::kgen;

/// The constant `c`, if `value` is `iota Op c`; otherwise 0.
template <typename Op>
static int64_t getConstantOperand(Value value, Value iota) {
  MappedOp mapped = getMappedOp(value);
  if (!mapped.is<Op>() || mapped.operands[0] != iota)
    return 0;
  return std::max<int64_t>(getConstantIntValue(mapped.operands[1]).value_or(0),
                           0);
}

int64_t mlir::kgen::getDivisor(Value value, Value iota) {
  int64_t shift = getConstantOperand<arith::ShRSIOp>(value, iota);
  return shift > 0 && shift < 32 ? int64_t{1} << shift
                                 : getConstantOperand<FloorDivOp>(value, iota);
}

bool mlir::kgen::canCutIntoBlocks(KernelOp kernel, StringAttr dim) {
  KernelBuilder builder(kernel);
  return Reindexer::accepts(kernel) &&
         llvm::none_of(kernel.getOps<WriteOp>(), [&](WriteOp write) {
           return llvm::is_contained(builder.unite(write->getOperands()), dim);
         });
}

void mlir::kgen::maskEnds(IotaOp whole, bool overhangs) {
  auto kernel = whole->getParentOfType<KernelOp>();
  KernelBuilder builder(kernel);
  auto isAlong = [&](MaskOp mask) {
    return llvm::is_contained(mask.getAlong(), whole.getResult());
  };
  if (overhangs) {
    builder.setInsertionPointAfter(whole);
    Value isInside = builder.compare(arith::CmpIPredicate::slt, whole,
                                     builder.getSize(whole));
    for (MaskOp mask :
         llvm::make_filter_range(kernel.getOps<MaskOp>(), isAlong))
      mask.getConditionsMutable().append(isInside);
  }
  for (linalg::ContractOp contract : kernel.getOps<linalg::ContractOp>()) {
    if (!llvm::is_contained(getReducedDims(contract), whole.getDim()))
      continue;
    builder.setInsertionPoint(contract);
    for (OpOperand &operand : contract.getInputsMutable()) {
      Value value = operand.get();
      auto mask = value.getDefiningOp<MaskOp>();
      if (!mask)
        operand.set(
            builder.mask(value, {}, whole.getResult(),
                         builder.getConstant(getElementTypeOrSelf(value), 0)));
      else if (!isAlong(mask))
        mask.getAlongMutable().append(whole.getResult());
    }
  }
}

StringAttr mlir::kgen::cutIntoBlocks(KernelOp kernel, StringAttr dim,
                                     int64_t length, Value count) {
  IotaOp whole = KernelBuilder(kernel).getIota(dim);
  int64_t blocks = llvm::divideCeilSigned(whole.getExpectedSize(), length);
  maskEnds(whole, count || blocks * length != whole.getExpectedSize());

  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>()) {
    if (iota == whole)
      builder.addDim(dim, builder.getI64IntegerAttr(length), length);
    else
      reindexer.keep(iota);
  }
  // Coming last, it is never taken for the dimension that memory runs along.
  IotaOp block = builder.addDim("block",
                                count ? OpFoldResult(reindexer.get(count))
                                      : builder.getI64IntegerAttr(blocks),
                                blocks);
  Value inner = builder.getIota(dim);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 64);
  };
  reindexer.reduceAlong(dim, inner);
  reindexer.reduceAlong(dim, block);
  reindexer.substitute(
      whole,
      builder.apply<arith::AddIOp>(
          {builder.apply<arith::MulIOp>({block, constant(length)}), inner}));
  for (linalg::GenericOp op : reindexer.getOld().getOps<linalg::GenericOp>()) {
    Value value = op.getResult(0);
    int64_t divisor = getDivisor(value, whole);
    if (divisor == length)
      reindexer.substitute(value, block);
    else if (divisor > 0 && divisor % length == 0)
      reindexer.substitute(value, builder.apply<FloorDivOp>(
                                      {block, constant(divisor / length)}));
    else if (getConstantOperand<ModOp>(value, whole) == length)
      reindexer.substitute(value, inner);
  }
  reindexer.rewriteWrites();
  return block.getDim();
}
