// Writes new statements, for the passes that say one thing in terms of others.

#ifndef KGEN_DIALECT_KGEN_UTILS_STATEMENTBUILDER_H
#define KGEN_DIALECT_KGEN_UTILS_STATEMENTBUILDER_H

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"

namespace mlir::kgen {

/// On a statement that its author would rather have stored than recomputed.
constexpr StringLiteral kStoredAttrName = "kgen.stored";

/// An index that is yet to be made.
struct IndexRange {
  StringRef name;
  Value size;
};
using IndexRanges = SmallVector<IndexRange>;

/// Those of a statement or a reduction, or of any tensor's dimensions.
IndexRanges getIndexRanges(Operation *op);

/// The values in `statement` that `op` depends on, indices included.
DenseSet<Value> findDependencies(Operation *op, StatementOp statement);

class StatementBuilder : public ImplicitLocOpBuilder {
public:
  using ElementFn = function_ref<Value(ValueRange indices)>;

  /// A null filter lets every term count.
  struct Term {
    Value value;
    Value filter = {};
  };

  explicit StatementBuilder(Operation *before)
      : ImplicitLocOpBuilder(before->getLoc(), before) {}

  Integer wrap(Value value) { return {*this, value}; }
  Integer constant(int64_t value) { return {*this, value}; }
  Value convert(Value value, Type type);
  Value load(Value tensor, ValueRange subscripts);

  StatementOp define(const Twine &name, ArrayRef<IndexRange> ranges,
                     ElementFn element);
  /// The same, but it will be stored.
  StatementOp store(const Twine &name, ArrayRef<IndexRange> ranges,
                    ElementFn element);
  /// A statement with the same integer, converted to `type`, everywhere.
  StatementOp fill(const Twine &name, ArrayRef<IndexRange> ranges, Type type,
                   int64_t value = 0);
  /// A statement that converts the elements of `tensor` to `type`.
  StatementOp copy(const Twine &name, Value tensor, Type type);

  /// `combiner` gives no position.
  Value reduce(Combiner combiner, IndexRange range,
               function_ref<Term(Integer index)> term);

  /// Copies the ops of a body, and gives what it yields at `indices`.
  SmallVector<Value> evaluate(Block &body, ValueRange indices);

  /// The indices of the row-major position `flat`, and the other way round.
  SmallVector<Value> delinearize(Value flat, ValueRange sizes);
  Integer linearize(ValueRange indices, ValueRange sizes);
  Integer multiply(ValueRange sizes);
};

/// Moves `op` out of its statement into a new one, over just the indices that
/// it depends on. Gives the read that takes its place.
LoadOp outline(Operation *op, const Twine &name);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_UTILS_STATEMENTBUILDER_H
