#include "Number.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

Number Number::like(Operand operand) const {
  if (auto *other = std::get_if<Value>(&operand))
    return {*builder, *other};
  auto *integer = std::get_if<int64_t>(&operand);
  TypedAttr literal;
  if (isFloat())
    literal = builder->getFloatAttr(getElementType(),
                                    integer ? static_cast<double>(*integer)
                                            : std::get<double>(operand));
  else
    literal = builder->getIntegerAttr(
        getElementType(), APInt(64, *integer).zextOrTrunc(getWidth()));
  if (auto type = dyn_cast<VectorType>(value.getType()))
    literal = DenseElementsAttr::get(type, literal);
  return {*builder, arith::ConstantOp::create(*builder, literal)};
}

Type Number::getTypeOf(Type element) const {
  if (auto type = dyn_cast<VectorType>(value.getType()))
    return type.clone(element);
  return element;
}

Number Number::callIntrinsic(StringRef name, Type resultElement,
                             ValueRange others) const {
  SmallVector<Value> operands{value};
  llvm::append_range(operands, others);
  auto call =
      LLVM::CallIntrinsicOp::create(*builder, getTypeOf(resultElement),
                                    builder->getStringAttr(name), operands);
  return {*builder, call.getResult(0)};
}

Number Number::getBits() const {
  return cast<arith::BitcastOp>(builder->getIntegerType(getWidth()));
}

Number Number::abs() const { return apply<math::AbsFOp>(); }

Number Number::isNan() const { return differs(value); }

Number Number::select(Number ifTrue, Operand ifFalse) const {
  return apply<arith::SelectOp>(ifTrue, ifTrue.like(ifFalse));
}

Number Number::atLeast(Operand bound) const {
  Number limit = like(bound);
  return (*this < limit).select(limit, value);
}

Number Number::atMost(Operand bound) const {
  Number limit = like(bound);
  return (*this > limit).select(limit, value);
}

Number Number::operator+(Operand rhs) const {
  return isFloat() ? apply<arith::AddFOp>(rhs) : apply<arith::AddIOp>(rhs);
}

Number Number::operator-(Operand rhs) const {
  return isFloat() ? apply<arith::SubFOp>(rhs) : apply<arith::SubIOp>(rhs);
}

Number Number::operator*(Operand rhs) const {
  return isFloat() ? apply<arith::MulFOp>(rhs) : apply<arith::MulIOp>(rhs);
}

Number Number::operator<(Operand rhs) const {
  return compare(CmpFPredicate::OLT, CmpIPredicate::slt, rhs);
}

Number Number::operator>(Operand rhs) const {
  return compare(CmpFPredicate::OGT, CmpIPredicate::sgt, rhs);
}

Number Number::equals(Operand rhs) const {
  return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, rhs);
}

Number Number::differs(Operand rhs) const {
  return compare(CmpFPredicate::UNE, CmpIPredicate::ne, rhs);
}

Number Number::compare(CmpFPredicate floats, CmpIPredicate integers,
                       Operand rhs) const {
  Value other = like(rhs);
  if (isFloat())
    return like(builder->createOrFold<arith::CmpFOp>(floats, value, other));
  return like(builder->createOrFold<arith::CmpIOp>(integers, value, other));
}

Value mlir::kgen::mapElements(ImplicitLocOpBuilder &builder,
                              ValueRange operands,
                              function_ref<Value(ValueRange)> function) {
  auto type = dyn_cast<VectorType>(operands.front().getType());
  if (!type)
    return function(operands);
  SmallVector<Value> results;
  for (int64_t i : llvm::seq(type.getNumElements()))
    results.push_back(
        function(llvm::map_to_vector(operands, [&](Value operand) {
          return builder.createOrFold<vector::ExtractOp>(operand, i);
        })));
  return vector::FromElementsOp::create(builder, type, results);
}

void mlir::kgen::expandOps(
    Operation *root,
    function_ref<Value(ImplicitLocOpBuilder &, Operation *)> expand) {
  root->walk([&](LLVM::LLVMFuncOp kernel) {
    kernel.walk([&](Operation *op) {
      if (op->getNumResults() != 1 || op->getNumOperands() == 0)
        return;
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      if (Value replacement = expand(builder, op)) {
        op->getResult(0).replaceAllUsesWith(replacement);
        op->erase();
      }
    });
  });
}
