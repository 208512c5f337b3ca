#include "Printer.h"

#include "Polynomial.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <charconv>
#include <cmath>

using namespace llvm;

namespace kgen::lift {
namespace {
/// Python's, loosest first.
enum Precedence {
  Conditional,
  Disjunction,
  Conjunction,
  Negation,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Additive,
  Multiplicative,
  Sign,
  Power,
  Primary
};
} // namespace

static int getPrecedence(const Term::Parts &parts) {
  switch (parts.op) {
  case Op::Integer:
  case Op::Real:
    return parts.integer < 0 || std::signbit(parts.real) ? Sign : Primary;
  case Op::Sum:
    return Additive;
  case Op::Product:
  case Op::Quotient:
  case Op::Remainder:
    return Multiplicative;
  case Op::Holds:
  case Op::IsZero:
    return Comparison;
  case Op::Not:
    return Negation;
  case Op::And:
    return Conjunction;
  case Op::Or:
    return Disjunction;
  case Op::Select:
    return Conditional;
  case Op::Infix:
    if (parts.operands.size() == 1)
      return Sign;
    return StringSwitch<int>(parts.name)
        .Cases({"+", "-"}, Additive)
        .Cases({"*", "/"}, Multiplicative)
        .Cases({"<<", ">>"}, Shift)
        .Case("**", Power)
        .Case("&", BitAnd)
        .Case("^", BitXor)
        .Case("|", BitOr)
        .Default(Comparison);
  default:
    return Primary;
  }
}

static std::string bracket(const Term &term, int least) {
  return getPrecedence(*term.operator->()) < least ? "(" + term.getText() + ")"
                                                   : term.getText();
}

static std::string list(ArrayRef<Term> terms, StringRef separator, int least) {
  return join(
      map_range(terms, [&](const Term &term) { return bracket(term, least); }),
      separator);
}

/// A value that a float holds gets the few digits that a float needs.
static std::string printReal(double value) {
  if (std::isnan(value))
    return "nan";
  std::array<char, 32> digits;
  auto narrow = static_cast<float>(value);
  char *end = narrow == value
                  ? std::to_chars(digits.begin(), digits.end(), narrow).ptr
                  : std::to_chars(digits.begin(), digits.end(), value).ptr;
  std::string text(digits.begin(), end);
  return text.find_first_of(".en") == text.npos ? text + ".0" : text;
}

static std::string printProduct(const Term::Parts &product) {
  // Indices before sizes, as in `row * N`.
  Terms factors = product.operands;
  std::ranges::sort(factors, {}, [](const Term &factor) {
    return std::pair(factor.isFixed(), factor.getText());
  });
  bool isBare = product.integer == 1 && factors.size() == 1;
  std::string text = list(factors, " * ", isBare ? Multiplicative : Sign);
  if (product.integer == 1)
    return text;
  return (product.integer == -1 ? "-" : itostr(product.integer) + " * ") + text;
}

static std::string printSum(ArrayRef<Term> terms) {
  std::string text;
  for (const Term &term : terms) {
    bool isNegative = term->integer < 0 && !text.empty();
    if (!text.empty())
      text += isNegative ? " - " : " + ";
    text += StringRef(bracket(term, Multiplicative)).drop_front(isNegative);
  }
  return text;
}

/// Moves what is subtracted to the other side, and what varies to the left.
/// Without an `equality`, it is an inequality.
static std::string printComparison(const Term &difference, StringRef equality) {
  bool isEquality = !equality.empty();
  Polynomial more, less;
  for (const auto &[atoms, factor] : Polynomial(difference).getMonomials())
    if (factor > 0)
      more = more + Polynomial(atoms, factor);
    else
      less = less - Polynomial(atoms, factor);
  bool isMirrored = less.getTerm().isFixed() && !more.getTerm().isFixed();
  bool isStrict = !isEquality && less.getConstant() > 0 && !isMirrored;
  if (isStrict)
    less = less - Polynomial(1);
  std::string low = bracket(less.getTerm(), BitOr);
  std::string high = bracket(more.getTerm(), BitOr);
  if (isMirrored)
    return high + (isEquality ? equality.str() : " >= ") + low;
  return low + (isEquality ? equality.str() : isStrict ? " < " : " <= ") + high;
}

/// Nested reductions of one kind share their brackets.
static std::string printReduction(const Term::Parts &outermost) {
  std::string clauses;
  Terms filters;
  for (const Term::Parts *parts = &outermost;;) {
    const Terms &operands = parts->operands;
    const Term &low = operands[1], &high = operands[2], &term = operands[3];
    clauses += " for " + operands[0].getText() + " in ";
    if (low != Term(0))
      clauses += "range(" + list({low, high}, ", ", Conditional) + ")";
    else
      clauses += high.isFixed() ? bracket(high, BitOr)
                                : "range(" + high.getText() + ")";
    if (!operands[4].isTrue())
      filters.push_back(operands[4]);
    if (term.is(Op::Reduce) && term->name == parts->name &&
        !parts->name.starts_with("arg")) {
      parts = term.operator->();
      continue;
    }
    if (!filters.empty())
      clauses += " if " + list(filters, " and ", Conjunction);
    return parts->name + "(" + term.getText() + clauses + ")";
  }
}

static std::string printOperator(const Term::Parts &parts, StringRef name) {
  int own = getPrecedence(parts);
  if (parts.operands.size() == 1)
    return name.str() + bracket(parts.operands[0], own + 1);
  bool chainsLeft = own != Comparison && own != Power;
  return bracket(parts.operands[0], own + !chainsLeft) + " " + name.str() +
         " " + bracket(parts.operands[1], own + 1);
}

std::string print(const Term::Parts &parts) {
  const Terms &operands = parts.operands;
  switch (parts.op) {
  case Op::Integer:
    if (parts.sort == Sort::Bool)
      return parts.integer ? "True" : "False";
    return itostr(parts.integer);
  case Op::Real:
    return printReal(parts.real);
  case Op::Parameter:
  case Op::Index:
  case Op::Variable:
    return parts.name;
  case Op::Sum:
    return printSum(operands);
  case Op::Product:
    return printProduct(parts);
  case Op::Group:
    return "(" + operands[0].getText() + ")";
  case Op::Quotient:
    return printOperator(parts, "//");
  case Op::Remainder:
    return printOperator(parts, "%");
  case Op::Holds:
  case Op::IsZero:
    return printComparison(operands[0], parts.op == Op::IsZero ? " == " : "");
  case Op::Not:
    if (operands[0].is(Op::IsZero))
      return printComparison(operands[0][0], " != ");
    return "not " + bracket(operands[0], Negation);
  case Op::And:
    return list(operands, " and ", Negation);
  case Op::Or:
    return list(operands, " or ", Conjunction);
  case Op::Select:
    return bracket(operands[1], Disjunction) + " if " +
           bracket(operands[0], Disjunction) + " else " + operands[2].getText();
  case Op::Infix:
    return printOperator(parts, parts.name);
  case Op::Call:
    return parts.name + "(" + list(operands, ", ", Conditional) + ")";
  case Op::Load:
  case Op::Carried:
  case Op::Element:
    if (operands.empty())
      return parts.name;
    return parts.name + "[" + list(operands, ",", Conditional) + "]";
  case Op::Reduce:
    return printReduction(parts);
  case Op::Unknown:
    return "?" + itostr(parts.integer);
  }
  llvm_unreachable("every op is handled");
}

} // namespace kgen::lift
