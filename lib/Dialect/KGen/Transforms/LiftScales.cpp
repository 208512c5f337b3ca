// Takes the scales of blocks out of a product of 8-bit tensors, so that the sum
// within a block is left to the tensor cores.

#include "Blocking.h"
#include "ByteProducts.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "Reindexer.h"
#include <numeric>

namespace mlir::kgen {
#define GEN_PASS_DEF_LIFTSCALESPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The length of the runs of `iota` along which no scale changes; 0 if none
/// changes at all.
static int64_t findRunLength(ArrayRef<Factor> scales, Value iota) {
  SetVector<Value> values;
  for (Factor scale : scales)
    values.insert(scale.value);
  int64_t length = 0;
  for (size_t next = 0; next < values.size(); ++next) {
    Value value = values[next];
    if (value == iota)
      return 1;
    if (int64_t divisor = getDivisor(value, iota))
      length = std::gcd(length, divisor);
    else if (variesAlong(value, iota))
      values.insert_range(value.getDefiningOp()->getOperands());
  }
  return length;
}

/// Gives a dimension of their own to the blocks of one product's scales, and
/// says whether it found any.
static bool exposeBlocks(KernelOp kernel) {
  for (Operation &op : kernel.getOps()) {
    MaskOp terms = getSummedTerms(&op);
    auto product = terms ? ByteProduct::match(terms) : std::nullopt;
    if (!product)
      continue;
    OperandTypes types(getElementTypeOrSelf(product->lhs),
                       getElementTypeOrSelf(product->rhs));
    for (Value iota : terms.getAlong()) {
      int64_t length = findRunLength(product->scales, iota);
      // Then one addition both promotes a block's sum and scales it.
      while (length > types.getLongestStretch() && length % 256 == 0)
        length /= 2;
      StringAttr dim = getDims(iota).front();
      if (length > 0 && length % types.getDepth() == 0 &&
          length < cast<ShapedType>(iota.getType()).getDimSize(0) &&
          canCutIntoBlocks(kernel, dim)) {
        cutIntoBlocks(kernel, dim, length);
        return true;
      }
    }
  }
  return false;
}

/// Sums first along the dimensions that no scale has.
static void nestSum(KernelBuilder &builder, Operation *sum, MaskOp terms,
                    const ByteProduct &product) {
  SmallVector<Value> inner, outer, innerConditions, outerConditions;
  for (Value iota : terms.getAlong())
    (llvm::any_of(product.scales,
                  [&](Factor scale) { return variesAlong(scale.value, iota); })
         ? outer
         : inner)
        .push_back(iota);
  if (inner.empty() || outer.empty())
    return;
  for (Value condition : terms.getConditions())
    (variesAlong(condition, inner) ? innerConditions : outerConditions)
        .push_back(condition);

  builder.setInsertionPoint(sum);
  builder.setLoc(sum->getLoc());
  // A block with no terms adds nothing, even if its scale is NaN.
  if (!innerConditions.empty() || llvm::any_of(inner, [](Value iota) {
        return cast<ShapedType>(iota.getType()).getDimSize(0) <= 0;
      }))
    outerConditions.push_back(
        buildHoldsSomewhere(builder, innerConditions, inner));

  Value zero = terms.getFill();
  Type type = zero.getType();
  auto add = [&](Value values, ValueRange conditions, ValueRange along) {
    values = builder.mask(values, conditions, along, zero);
    return type.isInteger()
               ? builder.reduceWith<arith::AddIOp>(values, zero, along)
               : builder.reduceWith<arith::AddFOp>(values, zero, along);
  };
  Value block = add(applyScales(builder, product.lhs, {{product.rhs}}, type),
                    innerConditions, inner);

  Value scale =
      applyScales(builder, builder.getConstant(type, 1), product.scales, type);
  sum->getResult(0).replaceAllUsesWith(add(
      applyScales(builder, scale, {{block}}, type), outerConditions, outer));
}

namespace {
struct LiftScales : mlir::kgen::impl::LiftScalesPassBase<LiftScales> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    while (exposeBlocks(kernel))
      ;
    KernelBuilder builder(kernel);
    for (Operation &op : kernel.getOps())
      if (MaskOp terms = getSummedTerms(&op))
        if (std::optional<ByteProduct> product = ByteProduct::match(terms))
          nestSum(builder, &op, terms, *product);
    eraseDeadOps(kernel);
  }
};
} // namespace
