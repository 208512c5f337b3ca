#include "Lexer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen::frontend;

static constexpr StringLiteral kKeywords[] = {"and", "else", "for", "if",
                                              "in",  "not",  "or"};

/// `&&` and `||` are here so that an error can name them.
static constexpr StringLiteral kPairs[] = {
    "**", "//", "<<", ">>", "<=", ">=", "==",
    "!=", "+=", "-=", "*=", "/=", "&&", "||"};

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Takes in trailing letters too, so that `2x` is one malformed number.
static size_t getNumberLength(StringRef text) {
  bool isHex = text.starts_with_insensitive("0x");
  size_t length = 1;
  for (; length < text.size(); ++length) {
    char c = text[length];
    bool isExponentSign = !isHex && (c == '+' || c == '-') &&
                          llvm::toLower(text[length - 1]) == 'e';
    if (!isNameCharacter(c) && c != '.' && !isExponentSign)
      break;
  }
  return length;
}

void Lexer::skipBlanks() {
  StringRef blanks = openBrackets > 0 ? " \t\r\n" : " \t\r";
  for (rest = rest.ltrim(blanks); rest.starts_with("#");
       rest = rest.ltrim(blanks))
    rest = rest.substr(rest.find('\n'));
}

Token Lexer::take(Token::Kind kind, size_t length) {
  Token token{kind, rest.take_front(length)};
  rest = rest.drop_front(length);
  return token;
}

Token Lexer::next() {
  skipBlanks();
  if (rest.empty())
    return take(Token::Kind::End, 0);
  char first = rest.front();
  if (first == '\n')
    return take(Token::Kind::Newline, 1);
  if (llvm::isDigit(first) ||
      (first == '.' && rest.size() > 1 && llvm::isDigit(rest[1])))
    return take(Token::Kind::Number, getNumberLength(rest));
  if (StringRef word = rest.take_while(isNameCharacter); !word.empty())
    return take(llvm::is_contained(kKeywords, word) ? Token::Kind::Symbol
                                                    : Token::Kind::Name,
                word.size());
  openBrackets += (first == '(' || first == '[');
  openBrackets -= (first == ')' || first == ']');
  return take(Token::Kind::Symbol,
              llvm::is_contained(kPairs, rest.take_front(2)) ? 2 : 1);
}

bool mlir::kgen::frontend::isName(StringRef text) {
  Token token = Lexer(text).next();
  return token.kind == Token::Kind::Name && token.text == text;
}
