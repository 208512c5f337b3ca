#include "Scatters.h"

#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

/// Whether a name alone gives a value: a scalar, or a tensor of rank 0.
static bool isValue(StringRef name, const Scope &scope) {
  Value value = scope.values.lookup(name);
  auto tensor = value ? dyn_cast<TensorType>(value.getType()) : nullptr;
  return value && (!tensor || tensor.getRank() == 0);
}

/// Visits the names in `expr` that no reduction of its own declares.
static void forEachFreeName(const Expr &expr,
                            function_ref<void(StringRef)> visit) {
  if (expr.kind == Expr::Kind::Name)
    return visit(expr.token);
  auto visitIfFree = [&](StringRef name) {
    if (llvm::none_of(expr.loops,
                      [&](Loop loop) { return loop.index == name; }))
      visit(name);
  };
  for (const Expr *operand : expr.operands)
    forEachFreeName(*operand, visitIfFree);
  for (const Loop &loop : expr.loops)
    for (const Expr *bound : {loop.start, loop.stop})
      if (bound)
        forEachFreeName(*bound, visitIfFree);
}

Statement frontend::findIndices(Statement statement, const Scope &scope) {
  // A bare subscript hides an axis or a constant, as an index does.
  SetVector<StringRef> bare, indices;
  for (const Expr *subscript : statement.subscripts)
    if (subscript->kind == Expr::Kind::Name &&
        !isValue(subscript->token, scope))
      bare.insert(subscript->token);
  for (const Expr *subscript : statement.subscripts)
    forEachFreeName(*subscript, [&](StringRef name) {
      if (bare.contains(name) ||
          (!isValue(name, scope) && !scope.sizes.findAxis(name) &&
           !llvm::is_contained(kConstantNames, name)))
        indices.insert(name);
    });
  statement.isScatter = bare.size() != statement.subscripts.size();
  if (statement.isScatter)
    for (const Loop &loop : statement.loops)
      indices.insert(loop.index);
  statement.indices.assign(indices.begin(), indices.end());
  return statement;
}

/// Moves the statement's reads of `base` into statements before it, so that no
/// element can see what another has written.
static void readFirst(StatementOp statement, Value base) {
  SetVector<Operation *> readers;
  statement.walk([&](LoadOp load) {
    if (load.getSource() == base)
      readers.insert(statement.getBody()->findAncestorOpInBlock(*load));
  });
  for (Operation *reader : readers)
    outline(reader, statement.getName() + ".old");
}

Value frontend::emitScatter(StatementOp statement, Value base, bool adds) {
  readFirst(statement, base);
  auto kind = !adds ? arith::AtomicRMWKind::assign
              : statement.getType().getElementType().isFloat()
                  ? arith::AtomicRMWKind::addf
                  : arith::AtomicRMWKind::addi;
  auto builder = OpBuilder::atBlockEnd(statement->getBlock());
  return ScatterOp::create(builder, statement.getLoc(), base.getType(), kind,
                           statement, base);
}
