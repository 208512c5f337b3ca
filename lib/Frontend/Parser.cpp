#include "Parser.h"

#include "Lexer.h"
#include "Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::kgen::frontend;

namespace {

/// From the loosest binding to the tightest.
enum Precedence {
  None,
  Or,
  And,
  Not,
  Compare,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power,
};

/// Functions that return a pointer give null after recording an error.
class Parser {
public:
  Parser(StringRef text, SourceFile &source, ExprArena &arena)
      : source(source), arena(arena), lexer(text), token(lexer.next()) {}

  const Expr *parseWholeExpression();
  LogicalResult parseStatements(std::vector<Statement> &statements);

private:
  FailureOr<Statement> parseStatement();
  const Expr *parseTarget(Statement &statement);
  LogicalResult parseLoop(SmallVectorImpl<Loop> &loops);
  const Expr *parseExpression();
  const Expr *parseOperators(Precedence loosest);
  const Expr *parsePrefixed(Precedence loosest);
  const Expr *parseComparison(const Expr *first);
  const Expr *parsePrimary();
  const Expr *parseNumber();
  const Expr *parseCall(StringRef name);
  const Expr *parseClauses(Expr reduction);
  const Expr *parseRank(const Expr *order);
  LogicalResult parseList(Expr &parent, StringRef closer);

  StringRef take() { return std::exchange(token, lexer.next()).text; }
  bool consume(StringRef symbol);
  LogicalResult expect(StringRef symbol);
  LogicalResult expected(const Twine &what);
  const Expr *add(Expr expr);

  SourceFile &source;
  ExprArena &arena;
  Lexer lexer;
  Token token;
  size_t nesting = 0;
};

} // namespace

/// For `return fail(source.error(...))` where the result is a pointer.
static const Expr *fail(LogicalResult) { return nullptr; }

static Precedence getInfixPrecedence(StringRef symbol) {
  return llvm::StringSwitch<Precedence>(symbol)
      .Case("or", Or)
      .Case("and", And)
      .Cases({"<", "<=", ">", ">=", "==", "!="}, Compare)
      .Case("|", BitOr)
      .Case("^", BitXor)
      .Case("&", BitAnd)
      .Cases({"<<", ">>"}, Shift)
      .Cases({"+", "-"}, Sum)
      .Cases({"*", "/", "//", "%"}, Product)
      .Case("**", Power)
      .Default(None);
}

/// The way out for a symbol that people bring along from C or NumPy.
static StringRef getAdvice(StringRef symbol) {
  return llvm::StringSwitch<StringRef>(symbol)
      .Case("&&", "; did you mean 'and'?")
      .Case("||", "; did you mean 'or'?")
      .Case("!", "; did you mean 'not'?")
      .Case("?", "; write 'a if condition else b'")
      .Case("@", "; write a product as 'sum(a[i,k] * b[k,j] for k in K)'")
      .Case(":", "; there are no slices, so name an index")
      .Case(".", "; call a function by its bare name, as in 'exp(x[i])'")
      .Default("");
}

bool Parser::consume(StringRef symbol) {
  if (token.text != symbol)
    return false;
  take();
  return true;
}

LogicalResult Parser::expected(const Twine &what) {
  std::string found = quote(token.text);
  if (token.kind == Token::Kind::End || token.kind == Token::Kind::Newline)
    found = "the end of the line";
  else if (!llvm::isASCII(token.text))
    found = "a character that is not ASCII";
  return source.error(token.text, "expected " + what + ", but found " + found +
                                      getAdvice(token.text));
}

LogicalResult Parser::expect(StringRef symbol) {
  return consume(symbol) ? success() : expected(quote(symbol));
}

const Expr *Parser::add(Expr expr) {
  for (const Expr *operand : expr.operands) {
    if (!operand)
      return nullptr;
    expr.depth = std::max(expr.depth, operand->depth + 1);
  }
  if (expr.depth > kMaxExpressionDepth)
    return fail(source.tooMany(expr.token, "operations nested or in a row",
                               kMaxExpressionDepth));
  if (arena.size() >= kMaxTerms)
    return fail(source.tooMany(expr.token, "terms in a definition", kMaxTerms));
  return &arena.emplace_back(std::move(expr));
}

const Expr *Parser::parseNumber() {
  Expr number{Expr::Kind::Integer, take()};
  std::string text = number.token.str();
  llvm::erase(text, '_');
  StringRef digits = text;
  unsigned radix = digits.consume_front_insensitive("0x")   ? 16
                   : digits.consume_front_insensitive("0o") ? 8
                   : digits.consume_front_insensitive("0b") ? 2
                                                            : 10;
  if (APInt value; !digits.getAsInteger(radix, value)) {
    if (value.getActiveBits() > 63)
      return fail(source.error(number.token, "the integer " +
                                                 quote(number.token) +
                                                 " does not fit in 64 bits"));
    number.integer = value.getZExtValue();
    return add(number);
  }
  number.kind = Expr::Kind::Float;
  if (radix != 10 || !llvm::to_float(digits, number.real))
    return fail(
        source.error(number.token, "malformed number " + quote(number.token)));
  return add(number);
}

/// Parses `a, b, c` and the closing bracket. `parent` may hold `a` already.
LogicalResult Parser::parseList(Expr &parent, StringRef closer) {
  while (!consume(closer)) {
    if (!parent.operands.empty() && !consume(","))
      return expected("',' or " + quote(closer));
    if (consume(closer))
      break;
    if (!parent.operands.emplace_back(parseExpression()))
      return failure();
  }
  return success();
}

LogicalResult Parser::parseLoop(SmallVectorImpl<Loop> &loops) {
  if (token.kind != Token::Kind::Name)
    return expected("an index after 'for'");
  StringRef index = take();
  if (llvm::any_of(loops, [&](Loop loop) { return loop.index == index; }))
    return source.error(index, "index " + quote(index) + " has two 'for's");
  if (failed(expect("in")))
    return failure();
  const Expr *range = parseOperators(Or);
  if (!range)
    return failure();
  ArrayRef<const Expr *> bounds = range;
  if (range->kind == Expr::Kind::Call && range->token == "range")
    bounds = range->operands;
  if (bounds.empty() || bounds.size() > 2)
    return source.error(range->token, "'range' takes a stop, or a start and a "
                                      "stop; for a step, scale the index");
  loops.push_back(
      {index, bounds.size() == 2 ? bounds.front() : nullptr, bounds.back()});
  return success();
}

const Expr *Parser::parseClauses(Expr reduction) {
  reduction.kind = Expr::Kind::Reduction;
  while (!consume(")")) {
    if (consume("for")) {
      if (failed(parseLoop(reduction.loops)))
        return nullptr;
    } else if (consume("if")) {
      if (!reduction.operands.emplace_back(parseOperators(Or)))
        return nullptr;
    } else {
      return fail(expected("')' to close " + quote(reduction.token)));
    }
  }
  return add(std::move(reduction));
}

const Expr *Parser::parseRank(const Expr *order) {
  if (!order)
    return nullptr;
  if (!consume("["))
    return fail(source.error(order->token,
                             "'argsort' gives a list of positions, so it needs "
                             "a subscript: 'argsort(x[j] for j in N)[k]'"));
  const Expr *rank = parseExpression();
  return rank && succeeded(expect("]"))
             ? add({Expr::Kind::Sort, order->token, {order, rank}})
             : nullptr;
}

const Expr *Parser::parseCall(StringRef name) {
  Expr call{Expr::Kind::Call, name};
  if (token.text != ")" && !call.operands.emplace_back(parseExpression()))
    return nullptr;
  if (token.text == "for")
    return name == "argsort" ? parseRank(parseClauses(std::move(call)))
                             : parseClauses(std::move(call));
  return succeeded(parseList(call, ")")) ? add(std::move(call)) : nullptr;
}

const Expr *Parser::parsePrimary() {
  if (token.text.size() > kMaxTokenLength)
    return fail(source.tooMany(token.text, "characters in a name or a number",
                               kMaxTokenLength));
  if (token.kind == Token::Kind::Number)
    return parseNumber();
  if (consume("(")) {
    const Expr *inner = parseExpression();
    return inner && succeeded(expect(")")) ? inner : nullptr;
  }
  if (token.kind != Token::Kind::Name)
    return fail(expected("an expression"));
  StringRef name = take();
  if (consume("("))
    return parseCall(name);
  if (!consume("["))
    return add({Expr::Kind::Name, name});
  Expr read{Expr::Kind::Read, name};
  if (failed(parseList(read, "]")))
    return nullptr;
  if (token.text == "[")
    return fail(source.error(
        token.text, "write subscripts in one bracket, as in 'x[i,j]'"));
  return add(std::move(read));
}

const Expr *Parser::parsePrefixed(Precedence loosest) {
  bool isNot = token.text == "not" && loosest <= Not;
  if (!isNot && !llvm::is_contained({"+", "-", "~"}, token.text))
    return parsePrimary();
  StringRef symbol = take();
  return add({Expr::Kind::Unary, symbol, {parseOperators(isNot ? Not : Sign)}});
}

const Expr *Parser::parseComparison(const Expr *first) {
  Expr chain{Expr::Kind::Comparison, token.text, {first}};
  while (getInfixPrecedence(token.text) == Compare) {
    chain.comparisons.push_back(take());
    if (!chain.operands.emplace_back(parseOperators(BitOr)))
      return nullptr;
  }
  return add(std::move(chain));
}

const Expr *Parser::parseOperators(Precedence loosest) {
  // Every cycle of this parser passes through here.
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  if (nesting > kMaxNesting)
    return fail(source.tooMany(token.text, "nested parentheses and operators",
                               kMaxNesting));
  const Expr *lhs = parsePrefixed(loosest);
  while (lhs && getInfixPrecedence(token.text) >= loosest) {
    Precedence precedence = getInfixPrecedence(token.text);
    if (precedence == Compare) {
      lhs = parseComparison(lhs);
      continue;
    }
    StringRef symbol = take();
    // `**` groups to the right.
    auto tighter = precedence == Power ? Sign : Precedence(precedence + 1);
    lhs = add({Expr::Kind::Binary, symbol, {lhs, parseOperators(tighter)}});
  }
  return lhs;
}

const Expr *Parser::parseExpression() {
  // `a if c else b` groups to the right too, but a long chain is not nesting.
  SmallVector<Expr, 0> conditionals;
  const Expr *value = parseOperators(Or);
  while (value && token.text == "if") {
    StringRef keyword = take();
    const Expr *condition = parseOperators(Or);
    if (!condition || failed(expect("else")))
      return nullptr;
    conditionals.push_back(
        {Expr::Kind::Conditional, keyword, {value, condition}});
    value = parseOperators(Or);
  }
  for (Expr &conditional : llvm::reverse(conditionals)) {
    conditional.operands.push_back(value);
    value = add(std::move(conditional));
  }
  return value;
}

const Expr *Parser::parseWholeExpression() {
  const Expr *expr = parseExpression();
  if (expr && token.kind != Token::Kind::End)
    return fail(expected("an operator"));
  return expr;
}

const Expr *Parser::parseTarget(Statement &statement) {
  if (token.kind != Token::Kind::Name)
    return fail(expected("a statement such as 'y[i] = x[i]'"));
  const Expr *target = parsePrimary();
  if (!target)
    return nullptr;
  if (target->kind != Expr::Kind::Name && target->kind != Expr::Kind::Read)
    return fail(source.error(target->token,
                             "a target takes square brackets, as in 'y[i]'"));
  statement.target = target->token;
  if (target->operands.size() > kMaxRank)
    return fail(source.tooMany(target->operands[kMaxRank]->token, "dimensions",
                               kMaxRank));
  statement.subscripts.assign(target->operands);
  return target;
}

FailureOr<Statement> Parser::parseStatement() {
  Statement statement;
  const Expr *target = parseTarget(statement);
  if (!target)
    return failure();
  if (llvm::is_contained({"+=", "-=", "*=", "/="}, token.text))
    statement.update = token.text;
  if (failed(expect(statement.update.empty() ? "=" : statement.update)))
    return failure();
  statement.value = parseExpression();
  if (statement.value && !statement.update.empty())
    statement.value = add({Expr::Kind::Binary,
                           statement.update.drop_back(),
                           {target, statement.value}});
  if (!statement.value)
    return failure();
  while (consume("for"))
    if (failed(parseLoop(statement.loops)))
      return failure();
  if (token.kind != Token::Kind::Newline && token.kind != Token::Kind::End)
    return expected("an operator or the end of the statement");
  return statement;
}

LogicalResult Parser::parseStatements(std::vector<Statement> &statements) {
  while (token.kind != Token::Kind::End) {
    if (consume("\n"))
      continue;
    if (statements.size() == kMaxStatements)
      return source.tooMany(token.text, "statements", kMaxStatements);
    FailureOr<Statement> statement = parseStatement();
    if (failed(statement))
      return failure();
    statements.push_back(std::move(*statement));
  }
  return success();
}

const Expr *mlir::kgen::frontend::parseExpression(StringRef text,
                                                  SourceFile &source,
                                                  ExprArena &arena) {
  return Parser(text, source, arena).parseWholeExpression();
}

LogicalResult
mlir::kgen::frontend::parseStatements(StringRef text, SourceFile &source,
                                      ExprArena &arena,
                                      std::vector<Statement> &statements) {
  return Parser(text, source, arena).parseStatements(statements);
}
