#include "KGen/Dialect/KGen/IR/CallOps.h"

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

using namespace mlir;
using namespace mlir::kgen;

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/CallOps.cpp.inc"

std::string mlir::kgen::getStrideName(StringRef tensor, size_t position) {
  return ("stride " + Twine(position) + " of " + tensor).str();
}

SmallVector<Value> ViewOp::getTensors() {
  SmallVector<Value> tensors;
  for (InputOp input : (*this)->getBlock()->getOps<InputOp>())
    if (input.getName() == getName())
      tensors.push_back(input);
  for (OutputOp output : (*this)->getBlock()->getOps<OutputOp>())
    if (output.getName() == getName())
      tensors.push_back(output.getValue());
  return tensors;
}

LogicalResult ViewOp::verify() {
  SmallVector<Value> tensors = getTensors();
  if (tensors.empty())
    return emitOpError("names no input or output");
  int64_t rank = cast<ShapedType>(tensors.front().getType()).getRank();
  auto sorted = llvm::to_vector(getOrder());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq(rank)) ||
      (getLayout() && std::ssize(getLayout()->getStrides()) != rank))
    return emitOpError() << "needs a place in the order, and any stride, for "
                         << "each of " << rank << " dimensions";
  for (int64_t dim : getBroadcast().value_or(ArrayRef<int64_t>()))
    if (dim < 0 || dim >= rank || !tensors.back().getDefiningOp<InputOp>())
      return emitOpError("may broadcast only the dimensions of a pure input");
  return success();
}
