// Stores the operands that a producer would have to compute, where the product
// uses each element often enough to pay for that.

#include "Heuristics.h"
#include "KGen/Dialect/KGen/Transforms/Precomputing.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"

using namespace mlir;
using namespace mlir::kgen;

/// The products for each stored byte.
constexpr double kReuseToPrecompute = 256;
/// A kernel with fewer products ends about as soon as another could start.
constexpr double kProductsToPrecompute = 1 << 27;

/// Whether TMA can fetch an operand, if need be from a repacked tensor, or its
/// mask must stay to let tiles be skipped.
static bool isLeftToTma(Value operand, linalg::ContractOp product) {
  if (operand.getDefiningOp<ReadOp>())
    return true;
  if (auto mask = operand.getDefiningOp<MaskOp>();
      mask && !mask.getConditions().empty())
    return true;
  ReadOp read = getWholeRead(operand);
  if (!read || !OperandTypes(product).areKMajorOnly())
    return read;
  MemRefType memory = read.getSource().getType();
  return llvm::any_of(getReducedDims(product),
                      [&](StringAttr dim) {
                        return hasDim(read.getSubscripts().back(), dim);
                      }) &&
         (hasAlignedRows(memory) ||
          ShapedType::isDynamic(memory.getShape().back()));
}

SmallVector<int64_t> mlir::kgen::choosePrecomputed(KernelOp kernel,
                                                   const Target &target) {
  KernelFacts facts(kernel);
  SmallVector<int64_t> numbers;
  DenseSet<Value> seen;
  int64_t number = 0;
  for (linalg::ContractOp product : facts.contractions) {
    double products = facts.count(getReducedDims(product)) *
                      facts.count(getDims(product.getResult(0)));
    for (Value operand : product.getInputs()) {
      double bytes = facts.count(getDims(operand)) *
                     static_cast<double>(OperandTypes(product).getBytes());
      if (products >=
              std::max(kProductsToPrecompute, kReuseToPrecompute * bytes) &&
          !facts.followsReduction(operand) && !isLeftToTma(operand, product) &&
          seen.insert(operand).second)
        numbers.push_back(number);
      ++number;
    }
  }
  if (numbers.empty() || !target.hasWgmma || !canPrecompute(kernel) ||
      !chooseSchedule(kernel, target).tensorCores)
    return {};
  return numbers;
}
