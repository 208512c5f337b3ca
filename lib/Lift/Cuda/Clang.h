// libclang, which is loaded when the first kernel is parsed.

#ifndef KGEN_LIFT_CUDA_CLANG_H
#define KGEN_LIFT_CUDA_CLANG_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <clang-c/Index.h>
#include <vector>

namespace kgen::lift {

// clang-format off
#define KGEN_CLANG_FUNCTIONS(F)                                                \
  F(createIndex) F(disposeIndex) F(parseTranslationUnit2)                      \
  F(disposeTranslationUnit) F(getTranslationUnitCursor)                        \
  F(getCString) F(disposeString)                                               \
  F(getNumDiagnostics) F(getDiagnostic) F(getDiagnosticSeverity)               \
  F(getDiagnosticSpelling) F(getDiagnosticLocation)                            \
  F(getExpansionLocation) F(getRangeStart) F(getRangeEnd) F(getRange)          \
  F(getFile) F(getFileName) F(getFileContents) F(getIncludedFile)              \
  F(getLocationForOffset) F(tokenize) F(disposeTokens) F(getTokenExtent)       \
  F(visitChildren) F(getCursorSpelling) F(getCursorLocation)                   \
  F(getCursorExtent) F(getCursorType) F(getCursorReferenced)                   \
  F(getCursorDefinition) F(Cursor_isNull)           \
  F(equalCursors) F(isExpression) F(isStatement)              \
  F(Cursor_getNumArguments) F(Cursor_getArgument)                              \
  F(Cursor_getVarDeclInitializer) F(Cursor_hasVarDeclGlobalStorage)            \
  F(getCursorBinaryOperatorKind) F(getBinaryOperatorKindSpelling)              \
  F(getCursorUnaryOperatorKind) F(getUnaryOperatorKindSpelling)                \
  F(Cursor_Evaluate) F(EvalResult_getKind) F(EvalResult_getAsLongLong)         \
  F(EvalResult_getAsDouble) F(EvalResult_dispose)                              \
  F(getCanonicalType) F(getPointeeType) F(getArrayElementType)                 \
  F(Type_getSizeOf) F(isConstQualifiedType) F(getTypeSpelling)             \
  F(getCursorKindSpelling) F(isDeclaration) F(isInvalidDeclaration)            \
  F(getCursorPrettyPrinted) F(getTypeDeclaration) F(Cursor_getOffsetOfField)
// clang-format on

struct Position {
  CXFile file = nullptr;
  unsigned line = 0, column = 0, offset = 0;
};

struct Clang {
  /// Loads `$KGEN_LIBCLANG`, or else Debian's. Fails with `ErrorKind::Missing`.
  static llvm::Expected<Clang> load();

#define KGEN_DECLARE(name) decltype(&clang_##name) name = nullptr;
  KGEN_CLANG_FUNCTIONS(KGEN_DECLARE)
#undef KGEN_DECLARE

  /// Disposes of `string`.
  std::string take(CXString string) const;
  std::string getName(CXCursor cursor) const;
  std::vector<CXCursor> getChildren(CXCursor cursor) const;
  bool hasChild(CXCursor cursor, CXCursorKind kind) const;

  /// What comes from a macro lies where the macro was used.
  Position locate(CXSourceLocation location) const;
  std::pair<Position, Position> locate(CXSourceRange range) const;
  bool isInPrelude(const Position &position) const;
  /// "file:line:column".
  std::string describe(const Position &position) const;
};

/// Where libclang is told that the prelude lies.
constexpr llvm::StringLiteral preludePath = "/kgen/prelude.h";

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_CLANG_H
