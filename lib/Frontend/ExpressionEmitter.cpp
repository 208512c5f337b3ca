#include "ExpressionEmitter.h"

#include "Functions.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "TypeNames.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <limits>
#include <numbers>

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

Location ExpressionEmitter::locate(StringRef place) const {
  return source.getLocation(place, builder.getContext());
}

Value ExpressionEmitter::error(StringRef place, const Twine &message) {
  (void)source.error(place, message);
  return nullptr;
}

LogicalResult ExpressionEmitter::emitBody(Region &body, Type type) {
  Block *block = builder.createBlock(&body);
  for (StringRef name : statement.indices)
    indices.push_back(
        {name, block->addArgument(builder.getI64Type(), locate(name))});
  Value element = statement.isScatter ? emitSent(type) : emit(*statement.value);
  if (!element)
    return failure();
  if (type && !statement.isScatter)
    element = at(statement.target).convert(element, type);
  YieldOp::create(builder, locate(statement.target), element, Value());
  return success();
}

Value ExpressionEmitter::emitSent(Type type) {
  SmallVector<Value> subscripts;
  for (const Expr *subscript : statement.subscripts)
    if (!subscripts.emplace_back(emitInteger(*subscript, "a subscript")))
      return nullptr;
  StringRef update = statement.update;
  Value element =
      emit(update.empty() ? *statement.value : *statement.value->operands[1]);
  if (!element)
    return nullptr;
  if (!update.empty() && isFloat(element) && !type.isFloat())
    return error(update, "a scatter cannot add floats to the integers of " +
                             quote(statement.target) +
                             "; write a cast such as 'int64' around each");
  Arithmetic b = at(statement.target);
  element = update.empty()   ? b.convert(element, type)
            : type.isFloat() ? b.toFloat(element)
                             : b.toInteger(element);
  if (update == "-=")
    element = b.negate(element);
  return b.create<SendOp>(element.getType(), element, subscripts);
}

LogicalResult ExpressionEmitter::resolve(StatementOp op) {
  return success(
      succeeded(selfReads.resolve(op, source)) &&
      succeeded(resolveRanges(varyingRanges, paddings, scope.sizes)) &&
      llvm::all_of(sorts, [&](PendingSort sort) {
        return succeeded(resolveSort(sort, source));
      }));
}

Value ExpressionEmitter::emit(const Expr &expr) {
  switch (expr.kind) {
  case Expr::Kind::Integer:
    return at(expr.token).integer(expr.integer);
  case Expr::Kind::Float:
    return at(expr.token).real(expr.real);
  case Expr::Kind::Name:
    return emitName(expr.token);
  case Expr::Kind::Read:
    return emitRead(expr);
  case Expr::Kind::Call:
    return emitCall(expr);
  case Expr::Kind::Unary:
  case Expr::Kind::Binary:
    return emitOperator(expr);
  case Expr::Kind::Comparison:
    return emitComparison(expr);
  case Expr::Kind::Conditional:
    return emitConditional(expr);
  case Expr::Kind::Reduction:
    return emitReduction(expr);
  case Expr::Kind::Sort:
    return emitSort(expr);
  }
  llvm_unreachable("unknown kind of expression");
}

Value ExpressionEmitter::emitGuarded(const Expr &expr) {
  llvm::SaveAndRestore guard(isGuarded, true);
  return emit(expr);
}

//===----------------------------------------------------------------------===//
// Names and reads
//===----------------------------------------------------------------------===//

BlockArgument ExpressionEmitter::findIndex(StringRef name) const {
  for (const Index &index : llvm::reverse(indices))
    if (index.name == name)
      return index.value;
  return nullptr;
}

Value ExpressionEmitter::reportUnknown(StringRef name, StringRef what,
                                       ArrayRef<StringRef> candidates) {
  if (llvm::any_of(scope.definition.statements, [&](const Statement &later) {
        return later.target == name;
      }))
    return error(name, quote(name) + " is read before it is assigned");
  return error(name, "unknown " + what + " " + quote(name) +
                         suggest(name, candidates));
}

Value ExpressionEmitter::emitName(StringRef name) {
  if (Value index = findIndex(name))
    return index;
  Value value = scope.values.lookup(name);
  if (value && !isa<TensorType>(value.getType()))
    return at(name).widen(value);
  // A tensor may share its name with an axis, as `K` does in attention.
  if (Value axis = scope.sizes.findAxis(name))
    return axis;
  if (value || name == statement.target)
    return emitRead({Expr::Kind::Read, name});
  if (name == "True" || name == "False")
    return at(name).boolean(name == "True");
  if (name == "inf")
    return at(name).real(std::numeric_limits<double>::infinity());
  if (name == "nan")
    return at(name).real(std::numeric_limits<double>::quiet_NaN());
  if (name == "pi")
    return at(name).real(std::numbers::pi);

  SmallVector<StringRef> candidates(std::begin(kConstantNames),
                                    std::end(kConstantNames));
  for (const Index &index : indices)
    candidates.push_back(index.name);
  llvm::append_range(candidates, llvm::make_first_range(scope.values));
  llvm::append_range(candidates, scope.sizes.getAxisNames());
  return reportUnknown(name, "index, axis or scalar", candidates);
}

Value ExpressionEmitter::emitInteger(const Expr &expr, StringRef what) {
  Value value = emit(expr);
  if (value && isFloat(value))
    return error(expr.token, what + " must be an integer, but this is a float; "
                                    "use '//' or a cast such as 'int64'");
  return value ? at(expr.token).toInteger(value) : nullptr;
}

Value ExpressionEmitter::emitRead(const Expr &read, const Expr *fill) {
  StringRef name = read.token;
  Value tensor = scope.values.lookup(name);
  if (!tensor && name != statement.target)
    return reportUnknown(name, "tensor",
                         llvm::to_vector(llvm::make_first_range(scope.values)));
  if (!tensor && statement.isScatter)
    return error(name, "a scatter cannot read its own result; to read what " +
                           quote(name) +
                           " held before, list it in 'inputs' too");
  if (tensor && !isa<TensorType>(tensor.getType()))
    return error(name, quote(name) + " is a scalar, and takes no subscripts");
  ValueRange sizes = tensor ? getTensorSizes(tensor) : selfReads.getBounds();
  if (sizes.size() != read.operands.size())
    return error(name, llvm::formatv("'{0}' has rank {1}, but {2} subscript(s)",
                                     name, sizes.size(), read.operands.size()));

  SmallVector<Value> subscripts;
  for (auto [dimension, expr] : llvm::enumerate(read.operands)) {
    Value subscript =
        subscripts.emplace_back(emitInteger(*expr, "a subscript"));
    if (!subscript)
      return nullptr;
    if (tensor && !fill && expr->kind == Expr::Kind::Name &&
        llvm::any_of(ArrayRef(indices).take_front(statement.indices.size()),
                     [&](Index index) { return index.value == subscript; }))
      bareSubscripts.push_back(
          {expr->token, name, dimension, sizes[dimension], isInBound});
  }
  Value stored = tensor ? LoadOp::create(builder, locate(name),
                                         getElementTypeOrSelf(tensor), tensor,
                                         subscripts, isGuarded || fill)
                        : selfReads.emit(builder, locate(name), name,
                                         subscripts, isGuarded || fill);

  Value element = at(name).widen(stored);
  return fill ? emitPadding(element, subscripts, sizes, *fill,
                            stored.getDefiningOp<LoadOp>())
              : element;
}

/// `load` is null where the statement reads itself.
Value ExpressionEmitter::emitPadding(Value element, ValueRange subscripts,
                                     ValueRange bounds, const Expr &fill,
                                     LoadOp load) {
  Value border = emitGuarded(fill);
  if (!border)
    return nullptr;
  Arithmetic b = at(fill.token);
  if (matchPattern(border, m_Zero()) || matchPattern(border, m_PosZeroFloat()))
    return b.promote(element, border);
  Value inside = b.boolean(true), zero = b.integer(0);
  for (auto [subscript, size] : llvm::zip(subscripts, bounds)) {
    inside = b.create<arith::AndIOp>(b.compare(">=", subscript, zero), inside);
    inside = b.create<arith::AndIOp>(b.compare("<", subscript, size), inside);
  }
  Value padded = b.select(inside, element, border);
  paddings[padded] = {load, border};
  return padded;
}

//===----------------------------------------------------------------------===//
// Operators and calls
//===----------------------------------------------------------------------===//

Value ExpressionEmitter::emitOperator(const Expr &expr) {
  StringRef symbol = expr.token;
  Value lhs = emit(*expr.operands.front()), result;
  if (!lhs)
    return nullptr;
  if (expr.kind == Expr::Kind::Unary) {
    result = at(symbol).applyUnary(symbol, lhs);
  } else {
    const Expr &right = *expr.operands.back();
    Value rhs =
        symbol == "and" || symbol == "or" ? emitGuarded(right) : emit(right);
    if (!rhs)
      return nullptr;
    result = at(symbol).applyBinary(symbol, lhs, rhs);
  }
  if (!result)
    return error(symbol, quote(symbol) +
                             " needs integers or bools, not floats" +
                             (symbol == "^" ? "; did you mean '**'?" : ""));
  return result;
}

Value ExpressionEmitter::emitComparison(const Expr &chain) {
  Value lhs = emit(*chain.operands.front()), all;
  for (auto [symbol, operand] :
       llvm::zip_equal(chain.comparisons, llvm::drop_begin(chain.operands))) {
    Value rhs = lhs ? emit(*operand) : nullptr;
    if (!rhs)
      return nullptr;
    Value holds = at(symbol).compare(symbol, std::exchange(lhs, rhs), rhs);
    all = all ? at(symbol).create<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

Value ExpressionEmitter::emitConditional(const Expr &expr) {
  Value ifTrue = emitGuarded(*expr.operands[0]);
  Value condition = ifTrue ? emit(*expr.operands[1]) : nullptr;
  Value ifFalse = condition ? emitGuarded(*expr.operands[2]) : nullptr;
  return ifFalse ? at(expr.token).select(condition, ifTrue, ifFalse) : nullptr;
}

static bool isCast(StringRef name) {
  return name == "tfloat32" || parseElementType(name);
}

static SmallVector<StringRef> getCallableNames() {
  SmallVector<StringRef> names{"argsort", "bitcast", "pad", "tfloat32",
                               "uniform"};
  for (const Function &function : getFunctions())
    names.push_back(function.name);
  llvm::append_range(names, getReductionNames());
  llvm::append_range(names, getElementTypeNames());
  return names;
}

Value ExpressionEmitter::emitCall(const Expr &call) {
  StringRef name = call.token;
  if (name == "pad") {
    if (call.operands.size() != 2 || call.operands[0]->kind != Expr::Kind::Read)
      return error(name, "'pad' takes a read and a value: 'pad(x[i - 1], 0)'");
    return emitRead(*call.operands[0], call.operands[1]);
  }
  if (name == "bitcast")
    return emitBitcast(call);
  if (name == "uniform")
    return emitUniform(call);
  if (name == "argsort")
    return error(
        name, "'argsort' needs a 'for', as in 'argsort(x[j] for j in N)[k]'");

  const Function *function = llvm::find_if(
      getFunctions(), [&](const Function &each) { return each.name == name; });
  bool isFunction = function != getFunctions().end();
  size_t arity = isFunction ? function->arity : 1;
  if (symbolizeCombiner(name) && (!isFunction || call.operands.size() == 1))
    return error(name, "a reduction needs a 'for', as in '" + name +
                           "(x[k] for k in K)'");
  if (!isFunction && !isCast(name))
    return error(name, "unknown function " + quote(name) +
                           (scope.values.contains(name)
                                ? "; a tensor takes square brackets"
                                : suggest(name, getCallableNames())));
  if (call.operands.size() != arity)
    return error(name, llvm::formatv("'{0}' takes {1} argument(s), but has {2}",
                                     name, arity, call.operands.size()));

  SmallVector<Value, 3> arguments;
  for (const Expr *operand : call.operands)
    if (!arguments.emplace_back(emit(*operand)))
      return nullptr;
  Arithmetic b = at(name);
  return isFunction ? function->build(b, arguments)
                    : emitCast(name, arguments.front());
}
