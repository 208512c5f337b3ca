// A producer computes its operand again for each tile of the result. An earlier
// kernel does so once, and leaves the producer only a copy to start.

#include "KGen/Dialect/KGen/Transforms/Precomputing.h"

#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "OperandKernel.h"
#include "Reindexer.h"

using namespace mlir;
using namespace mlir::kgen;

bool mlir::kgen::canPrecompute(KernelOp kernel) {
  return Reindexer::accepts(kernel) && kernel.getOps<CentreOp>().empty();
}

/// Replaces a contraction by one whose operands may have other types.
static void replaceOperand(linalg::ContractOp product, Value old,
                           Value stored) {
  KernelBuilder builder(product->getParentOfType<KernelOp>());
  builder.setInsertionPoint(product);
  builder.setLoc(product.getLoc());
  SmallVector<Value> operands = product.getInputs();
  llvm::replace(operands, old, stored);
  linalg::ContractOp replacement =
      builder.contract(operands[0], operands[1],
                       llvm::map_to_vector(getReducedDims(product),
                                           [&](StringAttr dim) -> Value {
                                             return builder.getIota(dim);
                                           }));
  copyPrecision(product, replacement);
  product->replaceAllUsesWith(replacement);
}

static StringAttr findLongestSum(linalg::ContractOp product,
                                 const KernelBuilder &builder) {
  Dims summed = getReducedDims(product);
  return *llvm::max_element(summed, [&](StringAttr a, StringAttr b) {
    return builder.getIota(a).getType().getDimSize(0) <
           builder.getIota(b).getType().getDimSize(0);
  });
}

LogicalResult
mlir::kgen::precomputeOperand(KernelOp kernel, int64_t number,
                              function_ref<InFlightDiagnostic()> emitError) {
  auto products = llvm::to_vector(kernel.getOps<linalg::ContractOp>());
  if (number >= 2 * std::ssize(products))
    return emitError() << "names operand " << number
                       << ", but the kernel's contractions have "
                       << 2 * products.size();
  if (!canPrecompute(kernel))
    return emitError() << "needs a kernel without scans or online sums";
  std::string name = (kernel.getSymName() + "_operand" + Twine(number)).str();
  if (SymbolTable::lookupSymbolIn(kernel->getParentOp(), name))
    return emitError() << "may store an operand only once, but '" << name
                       << "' exists";
  FailureOr<LaunchOp> launch = findLaunch(kernel, emitError);
  if (failed(launch))
    return failure();

  linalg::ContractOp product = products[number / 2];
  Value operand = product.getInputs()[number % 2];
  OperandTypes types(product);
  Type type = number % 2 == 0 ? types.lhs : types.rhs;
  KernelBuilder reader(kernel);
  reader.setInsertionPointAfterValue(operand);
  OperandKernel earlier(kernel, *launch, name, type);
  Value stored = earlier.finish(
      earlier.compute(operand, types.areKMajorOnly()
                                   ? findLongestSum(product, reader)
                                   : StringAttr()),
      reader);
  if (type.isUnsignedInteger())
    stored = reader.convert(stored, getElementTypeOrSelf(operand));

  for (linalg::ContractOp each : products) {
    OperandTypes own(each);
    if ((each.getInputs()[0] == operand && own.lhs == type) ||
        (each.getInputs()[1] == operand && own.rhs == type))
      replaceOperand(each, operand, stored);
  }
  eraseUnusedArguments(kernel, *launch);
  return success();
}
