// Less its zero point, a byte no longer fits a byte. But in integers
//
//   sum((x - a) * (w - b)) = sum(x * w) - b * sum(x) - a * (sum(w) - b * K)
//
// exactly, and the sums of one operand are small enough to store beforehand.

#include "ByteProducts.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/Precomputing.h"
#include "OperandKernel.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_EXPANDZEROPOINTSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

class Expander {
public:
  Expander(KernelOp kernel, LaunchOp launch)
      : kernel(kernel), launch(launch), builder(kernel) {}

  void expand(Operation *sum, MaskOp terms, const ByteProduct &product);

private:
  Value addUp(Value values, ValueRange along);
  Value storeSums(Value bytes, ValueRange along);

  KernelOp kernel;
  LaunchOp launch;
  KernelBuilder builder;
  int64_t stored = 0;
};

} // namespace

Value Expander::addUp(Value values, ValueRange along) {
  Value zero = builder.getConstant(builder.getI64Type(), 0);
  values =
      builder.mask(builder.convert(values, zero.getType()), {}, along, zero);
  return builder.reduceWith<arith::AddIOp>(values, zero, along);
}

Value Expander::storeSums(Value bytes, ValueRange along) {
  OperandKernel earlier(kernel, launch,
                        kernel.getSymName() + "_sums" + Twine(stored++),
                        builder.getI64Type());
  return earlier.finish(earlier.compute(addUp(bytes, along)), builder);
}

void Expander::expand(Operation *sum, MaskOp terms,
                      const ByteProduct &product) {
  builder.setInsertionPoint(sum);
  builder.setLoc(sum->getLoc());
  ValueRange along = terms.getAlong();
  auto subtract = [&](Value from, Value a, Value b) {
    return builder.apply<arith::SubIOp>(
        {from, builder.apply<arith::MulIOp>({a, b})});
  };
  auto [a, b] = product.zeroPoints;
  Value result = addUp(
      applyScales(builder, product.lhs, {{product.rhs}}, builder.getI64Type()),
      along);
  if (b)
    result = subtract(result, b, storeSums(product.lhs, along));
  if (a) {
    Value count = builder.getConstant(builder.getI64Type(), 1);
    for (Value iota : along)
      count = builder.apply<arith::MulIOp>(
          {count, builder.getSize(iota.getDefiningOp<IotaOp>())});
    Value sums = storeSums(product.rhs, along);
    result = subtract(result, a, b ? subtract(sums, b, count) : sums);
  }
  Value zero = terms.getFill();
  result = applyScales(builder, result, product.scales, zero.getType());
  // With no terms the sum is 0, even if a scale is infinite.
  sum->getResult(0).replaceAllUsesWith(builder.apply<arith::SelectOp>(
      {buildHoldsSomewhere(builder, {}, along), result, zero}));
}

static std::optional<ByteProduct> matchExpandable(MaskOp terms) {
  if (!terms || !terms.getConditions().empty())
    return std::nullopt;
  std::optional<ByteProduct> product = ByteProduct::matchWithZeroPoints(terms);
  if (!product || !product->hasZeroPoints() ||
      llvm::any_of(product->scales, [&](Factor scale) {
        return variesAlong(scale.value, terms.getAlong());
      }))
    return std::nullopt;
  return product;
}

namespace {
struct ExpandZeroPoints
    : mlir::kgen::impl::ExpandZeroPointsPassBase<ExpandZeroPoints> {
  void runOnOperation() override {
    for (KernelOp kernel : llvm::to_vector(getOperation().getOps<KernelOp>())) {
      auto sums = llvm::filter_to_vector(
          llvm::make_pointer_range(kernel.getOps()), [](Operation *op) {
            return matchExpandable(getSummedTerms(op)).has_value();
          });
      if (sums.empty() || !canPrecompute(kernel))
        continue;
      FailureOr<LaunchOp> launch =
          findLaunch(kernel, [&] { return kernel.emitError(); });
      if (failed(launch))
        return signalPassFailure();
      Expander expander(kernel, *launch);
      for (Operation *sum : sums)
        expander.expand(sum, getSummedTerms(sum),
                        *matchExpandable(getSummedTerms(sum)));
      eraseUnusedArguments(kernel, *launch);
    }
  }
};
} // namespace
