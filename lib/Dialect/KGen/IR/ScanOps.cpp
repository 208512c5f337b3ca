#include "KGen/Dialect/KGen/IR/ScanOps.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/ScanOps.cpp.inc"

LogicalResult ScanOp::verify() {
  auto state = llvm::map_to_vector(
      getInputs(), [](Value part) { return getElementTypeOrSelf(part); });
  if (state.empty() ||
      !llvm::equal(getBody()->getArgumentTypes(),
                   llvm::concat<Type>(state, state)) ||
      !getBody()->mightHaveTerminator() ||
      !llvm::equal(getBody()->back().getOperandTypes(), state))
    return emitOpError() << "needs a body that merges two states of (" << state
                         << ")";

  Dims others(getDims(getInputs().front()));
  llvm::erase(others, getDimAttr());
  for (auto [input, init] : llvm::zip(getInputs(), getInits()))
    if (getDims(input) != getDims(getInputs().front()) ||
        !llvm::equal(getDims(init), others))
      return emitOpError() << "needs inputs of one shape, and inits that lack "
                           << "just " << getDimAttr();
  return success();
}
