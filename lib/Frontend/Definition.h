// A definition file, checked for its form and parsed, but not yet for meaning.

#ifndef KGEN_LIB_FRONTEND_DEFINITION_H
#define KGEN_LIB_FRONTEND_DEFINITION_H

#include "KGen/Runtime/ElementType.h"
#include "SourceFile.h"
#include "Syntax.h"

#include <vector>

namespace mlir::kgen::frontend {

struct AxisDeclaration {
  StringRef name;
  const Expr *size;
  bool isDynamic = false;

  bool isDerived() const { return size->kind != Expr::Kind::Integer; }
};

struct TensorDeclaration {
  StringRef name;
  ::kgen::ElementType type;
  SmallVector<const Expr *> shape = {};
  bool isScalar = false;
};

struct Definition {
  StringRef name;
  std::vector<AxisDeclaration> axes;
  std::vector<TensorDeclaration> inputs, outputs;
  std::vector<Statement> statements;
};

/// The result refers to `source` and to `arena`.
FailureOr<Definition> readDefinition(SourceFile &source, ExprArena &arena);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_DEFINITION_H
