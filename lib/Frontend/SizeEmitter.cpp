#include "SizeEmitter.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "Limits.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

/// Moves the builder behind the sizes so far.
void SizeEmitter::seek() {
  if (lastOp)
    builder.setInsertionPointAfter(lastOp);
  else
    builder.setInsertionPointToStart(body);
}

template <typename Op, typename... Args>
Op SizeEmitter::append(StringRef place, Args... args) {
  seek();
  Op op = Op::create(builder, source.getLocation(place, builder.getContext()),
                     args...);
  lastOp = op;
  return op;
}

Value SizeEmitter::emitConstant(StringRef place, int64_t value) {
  Value &constant = constants[value];
  if (!constant)
    constant =
        append<arith::ConstantOp>(place, builder.getI64IntegerAttr(value));
  return constant;
}

Value SizeEmitter::emitBinary(StringRef place, StringRef opName, Value lhs,
                              Value rhs) {
  if (!lhs || !rhs)
    return nullptr;
  size_t terms = termCounts.lookup(lhs) + termCounts.lookup(rhs) + 1;
  if (terms > kMaxSizeTerms) {
    (void)source.tooMany(place, "operations in a size", kMaxSizeTerms);
    return nullptr;
  }
  Value &result = operations[{opName, lhs, rhs}];
  if (!result) {
    seek();
    lastOp = builder.create(source.getLocation(place, builder.getContext()),
                            builder.getStringAttr(opName), {lhs, rhs},
                            lhs.getType());
    result = lastOp->getResult(0);
  }
  termCounts[result] = terms;
  return result;
}

/// Null if `size` is no operation on sizes, or after an error.
Value SizeEmitter::emitOperation(const Expr &size) {
  SmallVector<Value, 2> operands;
  StringRef symbol = size.token;
  if (size.kind == Expr::Kind::Unary)
    operands.push_back(emitConstant(symbol, 0));
  else if (size.kind != Expr::Kind::Binary && size.kind != Expr::Kind::Call)
    return nullptr;
  if (operands.size() + size.operands.size() != 2)
    return nullptr;
  for (const Expr *operand : size.operands)
    if (!operands.emplace_back(emit(*operand)))
      return nullptr;

  Value lhs = operands[0], rhs = operands[1];
  if (symbol == "+")
    return emitBinary<arith::AddIOp>(symbol, lhs, rhs);
  if (symbol == "-")
    return emitBinary<arith::SubIOp>(symbol, lhs, rhs);
  if (symbol == "*")
    return emitBinary<arith::MulIOp>(symbol, lhs, rhs);
  if (symbol == "//")
    return emitBinary<FloorDivOp>(symbol, lhs, rhs);
  if (symbol == "%")
    return emitBinary<ModOp>(symbol, lhs, rhs);
  if (symbol == "min")
    return emitBinary<arith::MinSIOp>(symbol, lhs, rhs);
  if (symbol == "max")
    return emitBinary<arith::MaxSIOp>(symbol, lhs, rhs);
  const Expr &count = *size.operands.back();
  if ((symbol != "**" && symbol != "<<") || count.kind != Expr::Kind::Integer)
    return nullptr;
  Value factor = symbol == "**" ? lhs : emitConstant(symbol, 2);
  Value product = symbol == "**" ? emitConstant(symbol, 1) : lhs;
  for (int64_t i = 0; product && i < count.integer; ++i)
    product = emitBinary<arith::MulIOp>(symbol, product, factor);
  return product;
}

Value SizeEmitter::emit(const Expr &size) {
  if (size.kind == Expr::Kind::Integer)
    return emitConstant(size.token, size.integer);
  if (size.kind == Expr::Kind::Name) {
    Value axis = findAxis(size.token);
    if (!axis)
      (void)source.error(size.token, "unknown axis " + quote(size.token) +
                                         suggest(size.token, getAxisNames()));
    return axis;
  }
  Value result = emitOperation(size);
  if (!result)
    (void)source.error(
        size.token, "a size cannot use " + quote(size.token) +
                        (size.token == "/"
                             ? ", which gives a float; did you mean '//'?"
                             : "; it has whole numbers, axes, + - * // %, min, "
                               "max, and ** or << with a number"));
  return result;
}

SmallVector<StringRef> SizeEmitter::getAxisNames() const {
  return llvm::to_vector(llvm::make_first_range(axes));
}

void SizeEmitter::requireSame(Value lhs, Value rhs, StringRef place,
                              const Twine &subject) {
  if (lhs != rhs)
    append<SameSizeOp>(place, lhs, rhs, builder.getStringAttr(subject));
}

/// Where `axis` uses a derived axis that is not emitted yet, or null.
const Expr *SizeEmitter::findPendingAxis(const AxisDeclaration &axis) const {
  return axis.size->find([&](const Expr &expr) {
    return expr.kind == Expr::Kind::Name && axes.contains(expr.token) &&
           !findAxis(expr.token);
  });
}

LogicalResult SizeEmitter::reportCycle(ArrayRef<AxisDeclaration> pending) {
  // So many steps from one pending axis to the next must end inside a cycle.
  const AxisDeclaration *axis = pending.begin();
  for (size_t step = 0; step < pending.size(); ++step) {
    StringRef next = findPendingAxis(*axis)->token;
    axis =
        llvm::find_if(pending, [&](auto &each) { return each.name == next; });
  }
  StringRef next = findPendingAxis(*axis)->token;
  return source.error(
      next, "axis " + quote(axis->name) + " depends on itself" +
                (next == axis->name ? "" : " through " + quote(next)));
}

LogicalResult SizeEmitter::declareAxes(ArrayRef<AxisDeclaration> declarations) {
  SmallVector<AxisDeclaration> pending;
  for (const AxisDeclaration &axis : declarations) {
    Value &value = axes[axis.name];
    if (axis.isDerived())
      pending.push_back(axis);
    else
      value = append<AxisOp>(axis.name, builder.getI64Type(), axis.name,
                             uint64_t(axis.size->integer), axis.isDynamic);
  }
  while (!pending.empty()) {
    auto *ready = llvm::find_if(
        pending, [&](auto &axis) { return !findPendingAxis(axis); });
    if (ready == pending.end())
      return reportCycle(pending);
    Value size = emit(*ready->size);
    if (!size)
      return failure();
    Value axis =
        append<DerivedAxisOp>(ready->name, size.getType(), ready->name, size);
    axes[ready->name] = axis;
    termCounts[axis] = termCounts.lookup(size);
    pending.erase(ready);
  }
  return success();
}
