#include "Contraction.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Measure/Analysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

/// The `a` of `a if c else 0`, with any constant on either side; else null.
static Value getMaskedValue(Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  if (select && matchPattern(select.getFalseValue(), m_Constant()))
    return select.getTrueValue();
  if (select && matchPattern(select.getTrueValue(), m_Constant()))
    return select.getFalseValue();
  return nullptr;
}

static YieldOp getYield(Operation *op) {
  return cast<YieldOp>(op->getRegion(0).front().getTerminator());
}

Factor::Factor(Value value) : type(value.getType()) {
  bool isDirect = true;
  while (true) {
    if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
      type = value.getType();
    if (auto convert = value.getDefiningOp<ConvertOp>()) {
      value = convert.getValue();
      continue;
    }
    if (auto load = value.getDefiningOp<LoadOp>()) {
      Operation *source = load.getSource().getDefiningOp();
      if ((input = dyn_cast<InputOp>(source))) {
        directRead = isDirect ? load : nullptr;
        return;
      }
      if (!isa<StatementOp>(source))
        return;
      value = getYield(source).getValue();
    } else if (!(value = getMaskedValue(value))) {
      return;
    }
    isDirect = false;
  }
}

/// More factors than this, as in a high power, are not taken apart.
constexpr unsigned deepestProduct = 4;

static void collectFactors(Value value, unsigned depth,
                           SmallVectorImpl<Factor> &factors) {
  Operation *op = value.getDefiningOp();
  if (matchPattern(value, m_Constant()))
    return;
  if (Value masked = getMaskedValue(value)) {
    size_t before = factors.size();
    collectFactors(masked, depth, factors);
    for (Factor &factor : llvm::drop_begin(factors, before))
      factor.directRead = nullptr;
  } else if (depth < deepestProduct &&
             isa_and_present<arith::MulFOp, arith::MulIOp, arith::DivFOp>(op)) {
    for (Value operand : op->getOperands())
      collectFactors(operand, depth + 1, factors);
  } else {
    factors.emplace_back(value);
  }
}

SmallVector<Factor> getFactors(ReduceOp reduce) {
  SmallVector<Factor> factors;
  Value term = getYield(reduce).getValue();
  Operation *op = term.getDefiningOp();
  bool isSquare =
      op && op->getNumOperands() == 2 && op->getOperand(0) == op->getOperand(1);
  if (!isSquare && (reduce.getCombiner() == Combiner::Sum ||
                    reduce.getCombiner() == Combiner::Mean))
    collectFactors(term, 0, factors);
  if (factors.size() < 2)
    factors.clear();
  return factors;
}

SmallVector<Value> getArguments(ModuleOp definition) {
  SmallVector<Value> arguments;
  definition.walk([&](Operation *op) {
    if (isa<InputOp, ScalarOp>(op))
      arguments.push_back(op->getResult(0));
  });
  return arguments;
}

namespace {
/// The subscripts of one operand of a matrix product, by their roles.
struct Matrix {
  SmallVector<Value> batch, free, summed;
  bool sumsInnermost = false;
};
} // namespace

static int64_t multiplyRanges(ArrayRef<Value> indices) {
  int64_t product = 1;
  for (Value index : indices)
    product *= getStaticRange(cast<BlockArgument>(index));
  return product;
}

/// Matches a read of a whole tensor as [batch..., free..., summed...] or as
/// [batch..., summed..., free...].
static std::optional<Matrix> matchMatrix(LoadOp read, LoadOp other,
                                         ReduceOp reduce) {
  Matrix matrix;
  SmallVector<Value> subscripts = read.getSubscripts();
  for (auto [subscript, size] :
       llvm::zip_equal(subscripts, read.getSource().getType().getShape())) {
    auto index = dyn_cast<BlockArgument>(subscript);
    if (!index || getStaticRange(index) != size || size == 0 ||
        llvm::count(subscripts, index) > 1)
      return std::nullopt;
    if (index.getOwner() == reduce.getBody())
      matrix.summed.push_back(index);
    else if (llvm::is_contained(other.getSubscripts(), index))
      matrix.batch.push_back(index);
    else
      matrix.free.push_back(index);
  }
  auto isOrdered = [&](SmallVector<Value> &first, SmallVector<Value> &second) {
    return llvm::equal(subscripts,
                       llvm::concat<Value>(matrix.batch, first, second));
  };
  matrix.sumsInnermost = isOrdered(matrix.free, matrix.summed);
  if (!matrix.sumsInnermost && !isOrdered(matrix.summed, matrix.free))
    return std::nullopt;
  return matrix;
}

static std::optional<MatrixProduct> matchProduct(ReduceOp reduce,
                                                 ArrayRef<Value> arguments,
                                                 const Signature &signature) {
  SmallVector<Factor> factors = getFactors(reduce);
  YieldOp yield = getYield(reduce);
  if (factors.size() != 2 || yield.getFilter() ||
      !isa<arith::MulFOp, arith::MulIOp>(yield.getValue().getDefiningOp()))
    return std::nullopt;
  LoadOp left = factors[0].directRead, right = factors[1].directRead;
  if (!left || !right || left.getType() != right.getType())
    return std::nullopt;
  std::optional<Matrix> lhs = matchMatrix(left, right, reduce);
  std::optional<Matrix> rhs = matchMatrix(right, left, reduce);
  if (!lhs || !rhs || lhs->batch != rhs->batch || lhs->summed != rhs->summed ||
      lhs->summed.size() != reduce.getSizes().size() ||
      (lhs->free.empty() && rhs->free.empty()))
    return std::nullopt;

  auto getPosition = [&](LoadOp read) -> unsigned {
    return llvm::find(arguments, read.getSource()) - arguments.begin();
  };
  return MatrixProduct{.lhs = {getPosition(left), lhs->sumsInnermost},
                       .rhs = {getPosition(right), rhs->sumsInnermost},
                       .type = signature.inputs[getPosition(left)].type,
                       .batch = multiplyRanges(lhs->batch),
                       .m = multiplyRanges(lhs->free),
                       .n = multiplyRanges(rhs->free),
                       .k = multiplyRanges(lhs->summed)};
}

MatrixProducts findMatrixProducts(ModuleOp fixed, const Signature &signature) {
  MatrixProducts products;
  SmallVector<Value> arguments = getArguments(fixed);
  fixed.walk([&](ReduceOp reduce) {
    if (auto product = matchProduct(reduce, arguments, signature))
      products.plain.push_back(*product);
    else if (!getFactors(reduce).empty())
      ++products.others;
  });
  return products;
}

} // namespace kgen
