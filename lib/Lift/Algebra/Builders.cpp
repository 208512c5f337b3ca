#include "Builders.h"

#include "Bounds.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen::lift {

static bool isInteger(const Term &term) { return term->sort != Sort::Float; }

static bool isReal(const Term &term, double value) {
  return term.is(Op::Real) && term->real == value;
}

Term operator+(const Term &lhs, const Term &rhs) {
  if (isInteger(lhs))
    return (Polynomial(lhs) + Polynomial(rhs)).getTerm();
  return makeInfix("+", Sort::Float, {lhs, rhs});
}

Term operator-(const Term &lhs, const Term &rhs) {
  if (isInteger(lhs))
    return (Polynomial(lhs) - Polynomial(rhs)).getTerm();
  return makeInfix("-", Sort::Float, {lhs, rhs});
}

Term operator*(const Term &lhs, const Term &rhs) {
  if (!isInteger(lhs))
    return makeInfix("*", Sort::Float, {lhs, rhs});
  if (lhs.is(Op::Integer) || rhs.is(Op::Integer))
    return (Polynomial(lhs) * Polynomial(rhs)).getTerm();
  // Multiplying out two long sums, again and again, would never end.
  constexpr size_t mostMonomials = 64;
  if (lhs.is(Op::Sum) && rhs.is(Op::Sum) &&
      lhs->operands.size() * rhs->operands.size() > mostMonomials)
    return makeInfix("*", Sort::Integer, {lhs, rhs});
  return (Polynomial(group(lhs)) * Polynomial(group(rhs))).getTerm();
}

Term operator-(const Term &term) {
  if (isInteger(term))
    return Term(0) - term;
  return term.is(Op::Real) ? makeReal(-term->real)
                           : makeInfix("-", Sort::Float, {term});
}

Term group(const Term &term) {
  if (!term.is(Op::Sum) || !term.isFixed())
    return term;
  return Term({Op::Group, Sort::Integer, "", {term}});
}

Term ungroup(const Term &term) {
  return rewrite(term, [](const Term &part) {
    return part.is(Op::Group) ? ungroup(part[0]) : Term();
  });
}

/// The quotient and the remainder.
static std::pair<Term, Term> divide(const Term &lhs, const Term &divisor) {
  std::optional<int64_t> left = lhs.getInteger(), right = divisor.getInteger();
  if (left && right > 0)
    return {divideFloorSigned(*left, *right), mod(*left, *right)};
  auto [multiples, others] = Polynomial(lhs).divide(Polynomial(divisor));
  Term whole = multiples.getTerm(), rest = others.getTerm();
  if (!divisor.isFixed() || getSign(divisor) <= 0)
    whole = 0, rest = lhs;
  else if (rest == Term(0) ||
           (isNonNegative(rest) && isNonNegative(divisor - rest - 1)))
    return {whole, rest};
  else if (rest == Term(-1))
    return {whole - 1, divisor - 1};
  // Sizes that round alike must read alike.
  if (right > 0 && rest.isFixed()) {
    int64_t carry = divideFloorSigned(others.getConstant(), *right);
    whole = whole + carry, rest = rest - carry * *right;
  }
  return {whole + Term({Op::Quotient, Sort::Integer, "", {rest, divisor}}),
          Term({Op::Remainder, Sort::Integer, "", {rest, divisor}})};
}

Term makeQuotient(const Term &lhs, const Term &rhs) {
  return divide(lhs, group(rhs)).first;
}

Term makeRemainder(const Term &lhs, const Term &rhs) {
  return divide(lhs, group(rhs)).second;
}

/// A parameter that is only compared may be a flag or a negative number, so
/// nothing is assumed of it.
static Term makeHolds(const Term &term) {
  if (std::optional<int64_t> value = term.getInteger())
    return makeBool(*value >= 0);
  if (!term.isFixed() && isNonNegative(term))
    return makeBool(true);
  if (!term.isFixed() && isNonNegative(-term - 1))
    return makeBool(false);
  return Term({Op::Holds, Sort::Bool, "", {term}});
}

/// At the end of its range, an inequality tells more when it fails.
static Term makeIsZero(const Term &term) {
  if (std::optional<int64_t> value = term.getInteger())
    return makeBool(*value == 0);
  if (!term.isFixed())
    for (const Term &side : {term, -term})
      if (isNonNegative(side))
        return makeHolds(-side);
  return Term({Op::IsZero, Sort::Bool, "", {std::min(term, -term)}});
}

Term makeLess(const Term &lhs, const Term &rhs) {
  return isInteger(lhs) ? makeHolds(rhs - lhs - 1)
                        : makeInfix("<", Sort::Bool, {lhs, rhs});
}

Term makeAtMost(const Term &lhs, const Term &rhs) {
  return isInteger(lhs) ? makeHolds(rhs - lhs)
                        : makeInfix("<=", Sort::Bool, {lhs, rhs});
}

Term makeEqual(const Term &lhs, const Term &rhs) {
  return isInteger(lhs) ? makeIsZero(lhs - rhs)
                        : makeInfix("==", Sort::Bool, {lhs, rhs});
}

/// Joins conditions with `And` or `Or`.
static Term connect(Op op, ArrayRef<Term> conditions) {
  Term identity = makeBool(op == Op::And);
  Terms parts;
  for (const Term &condition : conditions)
    for (const Term &part :
         condition.is(op) ? condition->operands : Terms{condition}) {
      if (part == identity || is_contained(parts, part))
        continue;
      if (part.is(Op::Integer) || is_contained(parts, makeNot(part)))
        return makeNot(identity);
      parts.push_back(part);
    }
  if (parts.size() <= 1)
    return parts.empty() ? identity : parts.front();
  return Term({op, Sort::Bool, "", std::move(parts)});
}

Term makeNot(const Term &condition) {
  switch (condition->op) {
  case Op::Integer:
    return makeBool(condition.isFalse());
  case Op::Not:
    return condition[0];
  case Op::Holds:
    return Term({Op::Holds, Sort::Bool, "", {-condition[0] - 1}});
  case Op::And:
  case Op::Or: {
    Terms parts;
    for (const Term &part : condition->operands)
      parts.push_back(makeNot(part));
    return Term(
        {condition.is(Op::And) ? Op::Or : Op::And, Sort::Bool, "", parts});
  }
  default:
    return Term({Op::Not, Sort::Bool, "", {condition}});
  }
}

Term makeAnd(ArrayRef<Term> conditions) { return connect(Op::And, conditions); }

Terms getConjuncts(const Term &condition) {
  if (condition.is(Op::And))
    return condition->operands;
  return condition.isTrue() ? Terms() : Terms{condition};
}

Term makeOr(const Term &lhs, const Term &rhs) {
  Terms common, left, right = getConjuncts(rhs);
  for (const Term &part : getConjuncts(lhs)) {
    (is_contained(right, part) ? common : left).push_back(part);
    erase(right, part);
  }
  Term first = makeAnd(left);
  common.push_back(connect(
      Op::Or, {first, assume(makeAnd(right), getConjuncts(makeNot(first)))}));
  return makeAnd(common);
}

Term makeSelect(const Term &condition, const Term &lhs, const Term &rhs) {
  if (condition.is(Op::Integer) || lhs == rhs)
    return condition.isFalse() ? rhs : lhs;
  if (lhs->sort == Sort::Bool)
    return makeOr(makeAnd({condition, lhs}),
                  makeAnd({makeNot(condition), rhs}));
  if (lhs.is(Op::Element) && rhs.is(Op::Element) && lhs->name == rhs->name)
    return rebuild(lhs, {makeSelect(condition, lhs[0], rhs[0])});

  // What is added under a condition must not double the sum so far.
  if (lhs.is(Op::Infix) && lhs->name == "+" && lhs[0] == rhs &&
      !rhs.is(Op::Carried))
    return rhs + makeSelect(condition, lhs[1], makeReal(0));
  if (rhs.is(Op::Infix) && rhs->name == "+" && rhs[0] == lhs &&
      !lhs.is(Op::Carried))
    return makeSelect(makeNot(condition), rhs, lhs);
  // A clamp that is written with a comparison.
  if (condition.is(Op::Holds) && lhs->sort == Sort::Integer)
    for (auto [name, gap] :
         {std::pair("max", lhs - rhs), std::pair("min", rhs - lhs)})
      if (gap == condition[0] || gap == condition[0] + 1)
        return makeCall(name, Sort::Integer, {lhs, rhs});
  if (condition.is(Op::Not))
    return makeSelect(condition[0], rhs, lhs);
  return Term({Op::Select, lhs->sort, "", {condition, lhs, rhs}});
}

static Term foldFloats(StringRef name, const Term &lhs, const Term &rhs) {
  if ((name == "+" && isReal(lhs, 0)) || (name == "*" && isReal(lhs, 1)))
    return rhs;
  if (((name == "+" || name == "-") && isReal(rhs, 0)) ||
      ((name == "*" || name == "/") && isReal(rhs, 1)))
    return lhs;
  return {};
}

static Term foldBits(StringRef name, const Term &lhs, const Term &rhs) {
  std::optional<int64_t> left = lhs.getInteger(), right = rhs.getInteger();
  if (!right || *right < 0)
    return {};
  // Shifts and masks of indices are their arithmetic in disguise.
  bool isIndex = !contains(lhs, Op::Load);
  if (name == "<<" && *right < 62 && isIndex)
    return lhs * Term(int64_t(1) << *right);
  if (name == ">>" && *right < 62 && isIndex)
    return makeQuotient(lhs, int64_t(1) << *right);
  if (name == "&" && isMask_64(*right) && *right < INT64_MAX && isIndex)
    return makeRemainder(lhs, *right + 1);
  if (left && (name == "&" || name == "|" || name == "^"))
    return name == "&"   ? *left & *right
           : name == "|" ? *left | *right
                         : *left ^ *right;
  return {};
}

Term makeInfix(StringRef name, Sort sort, const Terms &operands) {
  if (operands.size() == 2 && sort != Sort::Bool)
    if (Term folded = (sort == Sort::Float ? foldFloats : foldBits)(
            name, operands[0], operands[1]))
      return folded;
  return Term({Op::Infix, sort, name.str(), operands});
}

Term makeCall(StringRef name, Sort sort, const Terms &operands) {
  if (sort == Sort::Integer && (name == "min" || name == "max")) {
    for (bool first : {false, true})
      if (makeAtMost(operands[first], operands[!first]).isTrue())
        return operands[first == (name == "min")];
  }
  if (name == "float" && operands[0].is(Op::Integer))
    return makeReal(static_cast<double>(operands[0]->integer));
  // A value that is cast twice to one type is rounded once.
  if (operands[0].is(Op::Call) && operands[0]->name == name &&
      name.contains("float"))
    return operands[0];
  return Term({Op::Call, sort, name.str(), operands});
}

Term makeLoad(StringRef array, Sort sort, const Terms &subscripts) {
  return Term({Op::Load, sort, array.str(), subscripts});
}

Term convert(const Term &term, Sort sort) {
  if (term->sort == sort)
    return term;
  if (sort == Sort::Bool) {
    if (term.is(Op::Select) && term[1].isTrue() && term[2].isFalse())
      return term[0];
    return makeNot(makeEqual(term, convert(0, term->sort)));
  }
  if (term->sort == Sort::Bool)
    return makeSelect(term, convert(1, sort), convert(0, sort));
  return makeCall(sort == Sort::Float ? "float" : "int", sort, {term});
}

Term makeReduce(StringRef combiner, const Range &range, const Term &term,
                const Term &filter) {
  Sort sort = combiner.starts_with("arg") ? Sort::Integer : term->sort;
  Term count = range.high - range.low;
  if (combiner == "sum" && filter.isTrue() && !contains(term, range.index) &&
      (count.isFixed() || isNonNegative(count)))
    return term * convert(count, sort);
  return Term({Op::Reduce,
               sort,
               combiner.str(),
               {range.index, range.low, range.high, term, filter}});
}

Term rebuild(const Term &term, const Terms &operands) {
  switch (term->op) {
  case Op::Sum:
  case Op::Product: {
    Polynomial result(term.is(Op::Sum) ? 0 : term->integer);
    for (const Term &operand : operands)
      result = term.is(Op::Sum) ? result + Polynomial(operand)
                                : result * Polynomial(operand);
    return result.getTerm();
  }
  case Op::Group:
    return group(operands[0]);
  case Op::Quotient:
    return makeQuotient(operands[0], operands[1]);
  case Op::Remainder:
    return makeRemainder(operands[0], operands[1]);
  case Op::Holds:
    return makeHolds(operands[0]);
  case Op::IsZero:
    return makeIsZero(operands[0]);
  case Op::Not:
    return makeNot(operands[0]);
  case Op::And:
    return makeAnd(operands);
  case Op::Or: {
    Term result = makeBool(false);
    for (const Term &operand : operands)
      result = makeOr(result, operand);
    return result;
  }
  case Op::Select:
    return makeSelect(operands[0], operands[1], operands[2]);
  case Op::Infix:
    return makeInfix(term->name, term->sort, operands);
  case Op::Call:
    return makeCall(term->name, term->sort, operands);
  case Op::Reduce:
    return makeReduce(term->name, {operands[0], operands[1], operands[2]},
                      operands[3], operands[4]);
  default:
    return Term({term->op, term->sort, term->name, operands, term->integer});
  }
}

Term rewrite(const Term &term, function_ref<Term(const Term &)> replace) {
  if (Term replaced = replace(term))
    return replaced;
  if (term.is(Op::Index))
    return term;
  Terms operands;
  bool hasChanged = false;
  for (const Term &operand : term->operands) {
    operands.push_back(rewrite(operand, replace));
    // An index that has only gained an extent has the text that it had.
    hasChanged |= operands.back().operator->() != operand.operator->();
  }
  return hasChanged ? rebuild(term, operands) : term;
}

Term substitute(const Term &term, const Substitution &substitution) {
  return rewrite(term, [&](const Term &part) {
    auto found = substitution.find(part);
    return found == substitution.end() ? Term() : found->second;
  });
}

Term assume(const Term &term, ArrayRef<Term> facts) {
  if (facts.empty())
    return term;
  return rewrite(term, [&](const Term &part) -> Term {
    if (part->sort != Sort::Bool || part.is(Op::Integer))
      return {};
    for (const Term &claim : {part, makeNot(part)})
      if (is_contained(facts, claim) ||
          (claim.is(Op::Holds) && !claim.isFixed() &&
           isNonNegative(claim[0], facts)))
        return makeBool(claim == part);
    return {};
  });
}

} // namespace kgen::lift
