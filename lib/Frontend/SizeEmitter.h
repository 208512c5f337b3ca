// Emits axes and the sizes made of them, at the top of an operator.
//
// Equal expressions give the same value. Nothing is folded, so that resolving
// the sizes can still report overflow and division by zero.

#ifndef KGEN_LIB_FRONTEND_SIZEEMITTER_H
#define KGEN_LIB_FRONTEND_SIZEEMITTER_H

#include "Definition.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace mlir::kgen::frontend {

class SizeEmitter {
public:
  SizeEmitter(SourceFile &source, OperatorOp op)
      : source(source), builder(op.getContext()), body(op.getBody()) {}

  /// A derived axis may come before those that it follows.
  LogicalResult declareAxes(ArrayRef<AxisDeclaration> declarations);

  /// Null if there is no such axis.
  Value findAxis(StringRef name) const { return axes.lookup(name); }
  SmallVector<StringRef> getAxisNames() const;

  /// Null after an error.
  Value emit(const Expr &size);
  /// Also null if an operand is.
  template <typename Op>
  Value emitBinary(StringRef place, Value lhs, Value rhs) {
    return emitBinary(place, Op::getOperationName(), lhs, rhs);
  }
  Value emitConstant(StringRef place, int64_t value);

  /// Has the two sizes compared once they are known.
  void requireSame(Value lhs, Value rhs, StringRef place, const Twine &subject);

private:
  template <typename Op, typename... Args>
  Op append(StringRef place, Args... args);
  Value emitBinary(StringRef place, StringRef opName, Value lhs, Value rhs);
  void seek();
  Value emitOperation(const Expr &size);
  const Expr *findPendingAxis(const AxisDeclaration &axis) const;
  LogicalResult reportCycle(ArrayRef<AxisDeclaration> declarations);

  SourceFile &source;
  OpBuilder builder;
  Block *body;
  Operation *lastOp = nullptr;
  /// A derived axis is null until it is emitted.
  llvm::MapVector<StringRef, Value> axes;
  std::map<int64_t, Value> constants;
  DenseMap<std::tuple<StringRef, Value, Value>, Value> operations;
  /// How many operations each size has, once derived axes are written out.
  DenseMap<Value, size_t> termCounts;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_SIZEEMITTER_H
