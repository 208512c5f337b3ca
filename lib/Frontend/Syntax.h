// The syntax trees of expressions and statements.

#ifndef KGEN_LIB_FRONTEND_SYNTAX_H
#define KGEN_LIB_FRONTEND_SYNTAX_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <deque>

namespace mlir::kgen::frontend {

struct Expr;

/// `for index in range(start, stop)`, or `for index in stop`
struct Loop {
  StringRef index;
  /// Null if there is none.
  const Expr *start;
  const Expr *stop;
};

struct Expr {
  enum class Kind {
    Integer,
    Float,
    Name,
    /// `token[operands]`
    Read,
    /// `token(operands)`
    Call,
    Unary,
    Binary,
    /// A chain, with one of `comparisons` between each two operands.
    Comparison,
    /// `operands[0] if operands[1] else operands[2]`
    Conditional,
    /// `token(operands[0] loops)`; the other operands are its filters.
    Reduction,
    /// `operands[0][operands[1]]`, where the former is the reduction `argsort`.
    Sort,
  };

  Kind kind;
  /// The literal, name or operator, which is also the expression's place.
  StringRef token;
  SmallVector<const Expr *, 2> operands = {};
  SmallVector<StringRef, 0> comparisons = {};
  SmallVector<Loop, 0> loops = {};
  int64_t integer = 0;
  double real = 0;
  /// Of the tree below, counting this node.
  size_t depth = 1;

  /// The first node that `matches` among this one and its operands, or null.
  const Expr *find(function_ref<bool(const Expr &)> matches) const {
    if (matches(*this))
      return this;
    for (const Expr *operand : operands)
      if (const Expr *found = operand->find(matches))
        return found;
    return nullptr;
  }
};

/// Owns the nodes of one definition.
using ExprArena = std::deque<Expr>;

/// `target[subscripts] = value loops`
struct Statement {
  StringRef target;
  SmallVector<const Expr *> subscripts;
  const Expr *value;
  SmallVector<Loop, 0> loops;
  /// Such as "+=", which `value` already spells out; empty for "=".
  StringRef update;
  /// These two follow only once names have their meanings.
  SmallVector<StringRef> indices;
  bool isScatter = false;
};

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_SYNTAX_H
