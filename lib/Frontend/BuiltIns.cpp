// The calls that need more of their arguments than their values: casts,
// `bitcast`, `uniform` and `argsort`.

#include "ExpressionEmitter.h"
#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "TypeNames.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

/// The type with a width that `name` spells, or null.
static Type findSizedType(StringRef name, MLIRContext *context) {
  std::optional<::kgen::ElementType> type = parseElementType(name);
  return type && name != "int" && name != "float"
             ? getStorageType(*type, context)
             : Type();
}

Value ExpressionEmitter::emitCast(StringRef name, Value value) {
  Arithmetic b = at(name);
  // These two are Python's, which name no width.
  if (name == "int")
    return b.toInteger(value);
  if (name == "float")
    return b.toFloat(value);
  if (name == "tfloat32")
    return b.widen(b.convert(b.toFloat(value), builder.getTF32Type()));
  Type type = findSizedType(name, builder.getContext());
  if (type.isF64())
    scope.op.setFloat64(true);
  return b.widen(b.convert(value, type));
}

/// The type that a read or a cast has in the definition, or null. That of an
/// intermediate is its expression's.
Type ExpressionEmitter::findWrittenType(const Expr &expr) const {
  if (expr.kind == Expr::Kind::Call)
    return findSizedType(expr.token, builder.getContext());
  if (expr.kind != Expr::Kind::Read &&
      (expr.kind != Expr::Kind::Name || findIndex(expr.token)))
    return {};
  for (const TensorDeclaration &tensor : llvm::concat<const TensorDeclaration>(
           scope.definition.inputs, scope.definition.outputs))
    if (tensor.name == expr.token)
      return getStorageType(tensor.type, builder.getContext());
  return scope.writtenTypes.lookup(expr.token);
}

Value ExpressionEmitter::emitBitcast(const Expr &call) {
  const Expr *target = call.operands.size() == 2 ? call.operands[1] : nullptr;
  Type to = target && target->kind == Expr::Kind::Name
                ? findSizedType(target->token, builder.getContext())
                : Type();
  if (!to)
    return error(target ? target->token : call.token,
                 "'bitcast' takes a value and a type with a width: "
                 "'bitcast(x[i], int32)'");
  const Expr &operand = *call.operands.front();
  Value value = emit(operand);
  Type from = findWrittenType(operand);
  if (!value)
    return nullptr;
  if (!from)
    return error(operand.token,
                 "'bitcast' needs a read or a cast, whose width is known; "
                 "write a cast such as 'float32(...)' around this");
  unsigned width = from.getIntOrFloatBitWidth();
  if (width != to.getIntOrFloatBitWidth())
    return error(
        call.token,
        llvm::formatv("'bitcast' needs types of one width, but has {0} "
                      "bit(s) and {1}",
                      width, to.getIntOrFloatBitWidth()));
  if (to.isF64())
    scope.op.setFloat64(true);

  // Widening and narrowing again could quieten a NaN, or saturate an infinity.
  Arithmetic b = at(call.token);
  auto widened = value.getDefiningOp<ConvertOp>();
  value = widened && widened.getValue().getType() == from
              ? widened.getValue()
              : b.convert(value, from);
  Type bits = builder.getIntegerType(width);
  auto reinterpret = [&](Type type) {
    value = type.isInteger() && value.getType().isInteger()
                ? b.convert(value, type)
                : arith::BitcastOp::create(builder, locate(call.token), type,
                                           value);
  };
  reinterpret(bits);
  reinterpret(to);
  return b.widen(value);
}

Value ExpressionEmitter::emitUniform(const Expr &call) {
  if (call.operands.size() != 2)
    return error(call.token, "'uniform' takes a seed and a counter: "
                             "'uniform(seed, t * N + n)'");
  Value seed = emitInteger(*call.operands[0], "a seed");
  Value counter = seed ? emitInteger(*call.operands[1], "a counter") : nullptr;
  return counter ? at(call.token)
                       .create<UniformOp>(builder.getF64Type(), seed, counter)
                 : nullptr;
}

Value ExpressionEmitter::emitSort(const Expr &sort) {
  Value rank = emitInteger(*sort.operands[1], "a subscript");
  Value position =
      rank ? emitReduction(*sort.operands[0], Combiner::ArgMin) : nullptr;
  if (position)
    sorts.push_back(
        {sort.token, position.getDefiningOp<ReduceOp>(),
         arith::AddIOp::create(builder, locate(sort.token), rank, rank)});
  return position;
}
