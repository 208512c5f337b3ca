// Splits the index language into Python's tokens.

#ifndef KGEN_LIB_FRONTEND_LEXER_H
#define KGEN_LIB_FRONTEND_LEXER_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::kgen::frontend {

struct Token {
  /// A symbol is an operator, a bracket, a keyword or any stray character.
  enum class Kind { Name, Number, Symbol, Newline, End };
  Kind kind;
  StringRef text;
};

class Lexer {
public:
  explicit Lexer(StringRef text) : rest(text) {}

  /// Skips comments, and line breaks inside brackets.
  Token next();

private:
  void skipBlanks();
  Token take(Token::Kind kind, size_t length);

  StringRef rest;
  int openBrackets = 0;
};

/// Whether `text` is one name: ASCII, and no keyword.
bool isName(StringRef text);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_LEXER_H
