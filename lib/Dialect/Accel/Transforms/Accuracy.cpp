// Which types an accelerator may multiply and add in.

#include "Accuracy.h"

#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

/// Whether a value is more than an input's element, converted or masked.
static bool isComputed(Value value) {
  if (auto convert = value.getDefiningOp<ConvertOp>())
    return isComputed(convert.getValue());
  if (auto select = value.getDefiningOp<arith::SelectOp>()) {
    if (matchPattern(select.getFalseValue(), m_Constant()))
      return isComputed(select.getTrueValue());
    if (matchPattern(select.getTrueValue(), m_Constant()))
      return isComputed(select.getFalseValue());
  }
  auto load = value.getDefiningOp<mlir::kgen::LoadOp>();
  if (!load)
    return true;
  Operation *source = load.getSource().getDefiningOp();
  return isa<StatementOp>(source) ? isComputed(getYield(source).getValue())
                                  : !isa<InputOp>(source);
}

bool accel::canTake(ElementType type, const Factor &factor,
                    const Factor &other) {
  Type taken = getStorageType(type, factor.value.getContext());
  return holdsExactly(taken, factor.value) ||
         ((taken.isF16() || taken.isBF16()) && other.value.getType() == taken &&
          factor.value.getType().isF32() && isComputed(factor.value));
}

/// Whether an integer's bits past the first `width` never matter.
static bool isOnlyUsedWrapped(Value integer, unsigned width, int depth = 0) {
  constexpr int deepest = 4;
  return llvm::all_of(integer.getUsers(), [&](Operation *user) {
    if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(user))
      return depth < deepest &&
             isOnlyUsedWrapped(user->getResult(0), width, depth + 1);
    auto to = isa<ConvertOp>(user)
                  ? dyn_cast<IntegerType>(user->getResult(0).getType())
                  : nullptr;
    return to && to.getWidth() > 1 && to.getWidth() <= width;
  });
}

/// The size of the largest sum that integer factors could make.
static double getLargestSum(const Product &product) {
  double largest = 1;
  for (const Factor &factor : product.factors)
    largest *= getMagnitude(factor.value);
  for (Value index : product.summed)
    largest *= double(getRange(index));
  return largest;
}

std::string accel::findAccumulatorFault(ElementType type,
                                        const Product &product) {
  Value sum = product.sum->getResult(0);
  Type accumulator = getStorageType(type, sum.getContext());
  unsigned width = accumulator.getIntOrFloatBitWidth();
  bool isWideEnough = width >= sum.getType().getIntOrFloatBitWidth();
  bool wantsFloat = isa<FloatType>(sum.getType());
  if (isFloat(type) && wantsFloat && isWideEnough)
    return "";
  if (llvm::any_of(product.factors, [](const Factor &factor) {
        return isa<FloatType>(factor.value.getType());
      }))
    return llvm::formatv("adds in {0}, which is too coarse", getName(type));
  if (holdsMagnitude(accumulator, getLargestSum(product)) ||
      (!isFloat(type) && !wantsFloat &&
       (isWideEnough || isOnlyUsedWrapped(sum, width))))
    return "";
  return llvm::formatv("adds in {0}, which cannot hold every sum up to {1:F0}",
                       getName(type), getLargestSum(product));
}
