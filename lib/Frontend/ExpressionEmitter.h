// Emits the right-hand side of one statement, and resolves its names.

#ifndef KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H
#define KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H

#include "Arithmetic.h"
#include "IndexRanges.h"
#include "VaryingRanges.h"

namespace mlir::kgen::frontend {

/// What a statement can see.
struct Scope {
  SourceFile &source;
  const Definition &definition;
  OperatorOp op;
  SizeEmitter sizes{source, op};
  /// The inputs, scalars included, and the targets assigned so far.
  llvm::MapVector<StringRef, Value> values = {};
};

/// Functions that return a `Value` give null after recording an error.
class ExpressionEmitter {
public:
  ExpressionEmitter(Scope &scope, const Statement &statement)
      : scope(scope), source(scope.source), statement(statement),
        builder(scope.op.getContext()) {}

  /// Fills `body` with a block that yields the statement's element, as `type`
  /// or, if that is null, in its compute type.
  LogicalResult emitBody(Region &body, Type type);

  ArrayRef<BareSubscript> getBareSubscripts() const { return bareSubscripts; }

  /// Finishes the reductions, once the body is in its statement.
  LogicalResult resolveRanges() {
    return frontend::resolveRanges(varyingRanges, paddings, scope.sizes);
  }

private:
  struct Index {
    StringRef name;
    BlockArgument value;
  };

  Value emit(const Expr &expr);
  Value emitGuarded(const Expr &expr);
  Value emitName(StringRef name);
  Value emitOperator(const Expr &expr);
  Value emitComparison(const Expr &chain);
  Value emitConditional(const Expr &expr);
  Value emitRead(const Expr &read, const Expr *fill = nullptr);
  Value emitPadding(Value element, LoadOp load, const Expr &fill);
  Value emitCall(const Expr &call);
  Value emitCast(StringRef name, Value value);
  Value emitReduction(const Expr &reduction);
  Value emitTerm(const Expr &reduction, Combiner combiner, Value filter);
  bool isSize(const Expr &expr) const;
  Value emitBound(const Expr &bound);
  Value openLoop(const Loop &loop, Block &body, bool hasPosition,
                 Value &filter);

  BlockArgument findIndex(StringRef name) const;
  Value reportUnknown(StringRef name, StringRef what,
                      ArrayRef<StringRef> candidates);
  Value error(StringRef place, const Twine &message);
  Location locate(StringRef place) const;
  Arithmetic at(StringRef place) { return {builder, locate(place)}; }

  Scope &scope;
  SourceFile &source;
  const Statement &statement;
  OpBuilder builder;
  /// The statement's, and then those of each open reduction.
  SmallVector<Index> indices;
  SmallVector<BareSubscript> bareSubscripts;
  SmallVector<VaryingRange> varyingRanges;
  Paddings paddings;
  /// Whether a condition stands around the expression being emitted.
  bool isGuarded = false;
  bool isInBound = false;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H
