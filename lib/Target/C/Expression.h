// C expressions, and the ways to change their types.
//
// The IR holds memory and parameters as bits, and knows no unsigned integers.
// An expression has the type that suits C, which may be another of the same
// width than its value's; a cast is printed only where a use needs one.

#ifndef KGEN_TARGET_C_EXPRESSION_H
#define KGEN_TARGET_C_EXPRESSION_H

#include "KGen/Target/C/Unit.h"
#include "llvm/ADT/APInt.h"

#include <optional>

namespace mlir::kgen::c {

/// From loose to tight. `Bits` is looser than in C, so that shifts and bitwise
/// operators get the brackets that readers and compilers like to see.
enum class Precedence {
  Choice,
  Bits,
  Or,
  And,
  Compare,
  Sum,
  Product,
  Unary,
  Primary
};

struct Expression {
  std::string text;
  /// Null for a statement.
  Type type;
  Precedence precedence = Precedence::Primary;
  /// Those of a literal.
  std::optional<APInt> bits = {};

  /// What a pointer points to, as `Unit::spell` takes it.
  Type target = {};
  bool isConst = false;
  /// A neater way to say `*text`, if there is one.
  std::string element = {};

  bool isPointer() const;
  /// In brackets, if it binds more loosely than `least`.
  std::string within(Precedence least) const;
};

Expression call(const Twine &function, ArrayRef<Expression> arguments,
                Type result);
Expression prefix(StringRef symbol, const Expression &operand);
Expression infix(const Expression &lhs, StringRef symbol, const Expression &rhs,
                 Type result);

Type getUnsigned(Type type);

class Speller {
public:
  explicit Speller(Unit &unit) : unit(unit) {}

  /// "const float *x", say.
  std::string declare(const Expression &like, StringRef name);

  Expression literal(const APInt &bits, Type type);
  Expression cast(const Expression &number, Type type);

  /// The same bits as another type.
  Expression reinterpret(const Expression &number, Type type);

  /// What `kgen.convert` does.
  Expression convert(const Expression &number, Type type);

  Expression choose(const Expression &condition, Expression ifTrue,
                    Expression ifFalse, Type type);

  Expression retarget(const Expression &pointer, Type target);
  Expression advance(const Expression &pointer, Type step,
                     const Expression &count);
  /// What lies at `pointer`, in a type as wide as `type`.
  Expression dereference(const Expression &pointer, Type type);

  Unit &unit;

private:
  Expression floatLiteral(const APFloat &value, Type type);
  Expression widen(const Expression &number);
  Expression round(const Expression &number, Type type);
};

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_EXPRESSION_H
