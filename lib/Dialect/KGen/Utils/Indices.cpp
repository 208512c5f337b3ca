#include "KGen/Dialect/KGen/Utils/Indices.h"

using namespace mlir;
using namespace mlir::kgen;

static linalg::GenericOp getEnclosingGeneric(Value value) {
  return dyn_cast_or_null<linalg::GenericOp>(
      value.getParentBlock()->getParentOp());
}

/// Follows sums and products into the bodies of generics, and out again.
static Value crossGenerics(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    linalg::GenericOp generic = getEnclosingGeneric(value);
    return generic ? crossGenerics(generic->getOperand(argument.getArgNumber()))
                   : value;
  }
  auto generic = value.getDefiningOp<linalg::GenericOp>();
  if (!generic || generic.getNumReductionLoops() > 0 ||
      generic.getBody()->getOperations().size() <= 2)
    return value;
  Value yielded = generic.getBody()->back().getOperand(
      cast<OpResult>(value).getResultNumber());
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(
             yielded.getDefiningOp())
             ? yielded
             : value;
}

std::optional<LinearForm> mlir::kgen::expandIndex(Value index) {
  LinearForm form;
  form.maxCoefficient = INT32_MAX;
  form.add(index, 1, crossGenerics);
  if (llvm::any_of(llvm::make_first_range(form.terms), getEnclosingGeneric))
    return std::nullopt;
  return form;
}

Value mlir::kgen::buildIndex(KernelBuilder &builder,
                             ArrayRef<std::pair<Value, int64_t>> terms,
                             int64_t constant) {
  Value sum;
  for (auto [term, coefficient] : terms) {
    Value scaled =
        coefficient == 1
            ? term
            : applyConstant<arith::MulIOp>(builder, term, coefficient);
    sum = sum ? builder.apply<arith::AddIOp>({sum, scaled}) : scaled;
  }
  if (!sum)
    return arith::ConstantIntOp::create(builder, constant, 64);
  return constant == 0 ? sum
                       : applyConstant<arith::AddIOp>(builder, sum, constant);
}

std::optional<MemoryAccess> MemoryAccess::match(Operation *op) {
  if (auto read = dyn_cast<ReadOp>(op))
    return MemoryAccess{read.getSource(), read.getSubscriptsMutable()};
  if (auto write = dyn_cast<WriteOp>(op))
    return MemoryAccess{write.getDestination(), write.getSubscriptsMutable()};
  return std::nullopt;
}

ReadOp mlir::kgen::getMaskedRead(Value operand) {
  if (auto mask = operand.getDefiningOp<MaskOp>())
    operand = mask.getValue();
  return operand.getDefiningOp<ReadOp>();
}
