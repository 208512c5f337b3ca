// A parser for the PTX that fits in an `asm` call: statements, guards, labels
// and local registers.

#include "Ptx.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace kgen;
using namespace kgen::emulator;
using llvm::Error;
using llvm::StringRef;

bool Statement::has(StringRef word) const {
  return llvm::is_contained(llvm::split(mnemonic, '.'), word);
}

bool Statement::hasShape(llvm::ArrayRef<size_t> terms) const {
  return operands.size() >= terms.size() &&
         llvm::all_of(llvm::zip_first(terms, operands), [](auto pair) {
           auto [count, operand] = pair;
           return count ? operand.size() == count : !operand.empty();
         });
}

/// Reads an integer, or the bits of a float such as `0f3F800000`.
static std::optional<uint64_t> parseNumber(StringRef word) {
  bool isNegative = word.consume_front("-");
  bool isFloat = word.consume_front_insensitive("0f") ||
                 word.consume_front_insensitive("0d");
  uint64_t value;
  if (word.getAsInteger(isFloat ? 16 : 0, value))
    return std::nullopt;
  return isNegative ? -value : value;
}

namespace {
class Parser {
public:
  Parser(StringRef text, llvm::ArrayRef<Term> bindings, unsigned results)
      : text(text), rest(text), bindings(bindings), results(results) {
    snippet.slots = firstResultSlot + bindings.size();
    declare("_");
  }

  llvm::Expected<Snippet> parse() {
    while (skipSpace(), !rest.empty())
      if (Error error = parseLine())
        return error;
    for (Statement &statement : snippet.statements) {
      if (!statement.has("bra"))
        continue;
      if (!labels.contains(statement.symbol))
        return fail("no label '" + statement.symbol + "'");
      statement.target = labels[statement.symbol];
    }
    return std::move(snippet);
  }

private:
  Error fail(const llvm::Twine &cause) const {
    return badInput("cannot read the inline PTX `" + text.take_front(200) +
                    "`: " + cause);
  }

  void skipSpace() {
    while ((rest = rest.ltrim()).starts_with("//"))
      rest = rest.split('\n').second;
  }

  bool consume(StringRef token) {
    skipSpace();
    return rest.consume_front(token);
  }

  StringRef takeWord() {
    skipSpace();
    StringRef word = rest.take_while([](char c) {
      return llvm::isAlnum(c) || StringRef("_.$%:-").contains(c);
    });
    rest = rest.drop_front(word.size());
    return word;
  }

  void declare(StringRef name) { registers[name] = snippet.slots++; }

  std::optional<Term> findTerm(StringRef word) const {
    if (size_t i; word.starts_with("$") &&
                  !word.drop_front().getAsInteger(10, i) && i < bindings.size())
      return bindings[i];
    if (auto found = registers.find(word); found != registers.end())
      return Term{found->second};
    if (std::optional<uint64_t> number = parseNumber(word))
      return Term{zeroSlot, *number};
    return std::nullopt;
  }

  Error parseLine() {
    if (consume("{") || consume("}") || consume(";"))
      return Error::success();
    if (consume(".reg")) {
      takeWord(); // Slots have no type.
      do
        declare(takeWord());
      while (consume(","));
      return Error::success();
    }

    Statement statement{.snippetResults = results};
    if (consume("@")) {
      statement.isGuardNegated = consume("!");
      std::optional<Term> guard = findTerm(takeWord());
      if (!guard)
        return fail("a guard is no register");
      statement.guard = *guard;
    }
    StringRef word = takeWord();
    if (word.empty())
      return fail("unexpected '" + rest.take_front() + "'");
    if (word.consume_back(":")) {
      labels[word] = snippet.statements.size();
      return Error::success();
    }
    statement.mnemonic = word.str();
    while (!consume(";") && !rest.empty())
      if (Error error = parseOperand(statement))
        return error;
    snippet.statements.push_back(std::move(statement));
    return Error::success();
  }

  Error parseOperand(Statement &statement) {
    auto &terms = statement.operands.emplace_back();
    for (int depth = 0; skipSpace(), !rest.empty() && rest.front() != ';';) {
      if (consume("{") || consume("[")) {
        ++depth;
      } else if (consume("}") || consume("]")) {
        --depth;
      } else if (consume(",")) {
        if (depth == 0)
          break;
      } else if (!terms.empty() && consume("+")) {
        std::optional<Term> offset = findTerm(takeWord());
        if (!offset || offset->slot != zeroSlot)
          return fail("an offset is no constant");
        terms.back().addend += offset->addend;
      } else if (!consume("|")) {
        StringRef word = takeWord();
        if (word.empty())
          return fail("unexpected '" + rest.take_front() + "'");
        if (std::optional<Term> term = findTerm(word))
          terms.push_back(*term);
        else if (statement.has("bra") || statement.has("mov"))
          statement.symbol = word.str();
        else
          return fail("no register '" + word + "'");
      }
    }
    return Error::success();
  }

  StringRef text, rest;
  llvm::ArrayRef<Term> bindings;
  unsigned results;
  llvm::StringMap<unsigned> registers;
  llvm::StringMap<size_t> labels;
  Snippet snippet;
};
} // namespace

llvm::Expected<Snippet> emulator::parsePtx(StringRef text,
                                           llvm::ArrayRef<Term> bindings,
                                           unsigned results) {
  return Parser(text, bindings, results).parse();
}
