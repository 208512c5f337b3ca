// Emits the right-hand side of one statement, and resolves its names.

#ifndef KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H
#define KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H

#include "Arithmetic.h"
#include "IndexRanges.h"
#include "SelfReads.h"
#include "Sorts.h"
#include "VaryingRanges.h"

namespace mlir::kgen::frontend {

constexpr StringLiteral kConstantNames[] = {"True", "False", "inf", "nan",
                                            "pi"};

SmallVector<StringRef> getReductionNames();

/// What a statement can see.
struct Scope {
  SourceFile &source;
  const Definition &definition;
  OperatorOp op;
  SizeEmitter sizes{source, op};
  /// The inputs, scalars included, and the targets assigned so far.
  llvm::MapVector<StringRef, Value> values = {};
  /// The types of the intermediates that are just a read or a cast.
  llvm::MapVector<StringRef, Type> writtenTypes = {};
};

/// Functions that return a `Value` give null after recording an error.
class ExpressionEmitter {
public:
  /// Where the statement reads itself, its elements are taken to be `assumed`.
  ExpressionEmitter(Scope &scope, const Statement &statement, Type assumed)
      : scope(scope), source(scope.source), statement(statement),
        builder(scope.op.getContext()),
        selfReads(assumed, statement.indices.size()) {}

  /// Fills `body` with a block that yields the statement's element, as `type`
  /// or, if that is null, in its compute type. A scatter's block sends it, and
  /// keeps the compute type of a term to add.
  LogicalResult emitBody(Region &body, Type type);

  ArrayRef<BareSubscript> getBareSubscripts() const { return bareSubscripts; }

  bool readsItself() const { return !selfReads.empty(); }
  Type findWrittenType(const Expr &expr) const;

  /// Finishes recurrences, reductions and sorts, once the body is in `op`.
  LogicalResult resolve(StatementOp op);

private:
  struct Index {
    StringRef name;
    BlockArgument value;
  };

  Value emit(const Expr &expr);
  Value emitSent(Type type);
  Value emitInteger(const Expr &expr, StringRef what);
  Value emitGuarded(const Expr &expr);
  Value emitName(StringRef name);
  Value emitOperator(const Expr &expr);
  Value emitComparison(const Expr &chain);
  Value emitConditional(const Expr &expr);
  Value emitRead(const Expr &read, const Expr *fill = nullptr);
  Value emitPadding(Value element, ValueRange subscripts, ValueRange bounds,
                    const Expr &fill, LoadOp load);
  Value emitCall(const Expr &call);
  Value emitCast(StringRef name, Value value);
  Value emitBitcast(const Expr &call);
  Value emitUniform(const Expr &call);
  Value emitSort(const Expr &sort);
  Value emitReduction(const Expr &reduction);
  Value emitReduction(const Expr &reduction, Combiner combiner);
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
  SelfReads selfReads;
  /// The statement's, and then those of each open reduction.
  SmallVector<Index> indices;
  SmallVector<BareSubscript> bareSubscripts;
  SmallVector<VaryingRange> varyingRanges;
  Paddings paddings;
  SmallVector<PendingSort> sorts;
  /// Whether a condition stands around the expression being emitted.
  bool isGuarded = false;
  bool isInBound = false;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_EXPRESSIONEMITTER_H
