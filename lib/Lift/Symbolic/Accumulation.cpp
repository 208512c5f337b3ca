#include "Accumulation.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cfloat>

using namespace llvm;

namespace kgen::lift {

/// Carried values that need each other would be solved without end.
constexpr int64_t deepestDependence = 4;

namespace {
/// An iteration combines `term` into the value where `filter` holds. One that
/// leaves the value alone has no combiner.
struct Update {
  std::string combiner;
  Term term, filter;
};

/// `term` beats the carried value, where `filter` holds.
struct Contest : Update {
  bool isStrict;
};
} // namespace

static Term apply(StringRef combiner, const Term &lhs, const Term &rhs) {
  if (combiner == "sum" || combiner == "prod")
    return combiner == "sum" ? lhs + rhs : lhs * rhs;
  if (combiner == "any" || combiner == "all")
    return combiner == "any" ? makeOr(lhs, rhs) : makeAnd({lhs, rhs});
  return makeCall(combiner, lhs->sort, {lhs, rhs});
}

/// A step's own rounding to a narrow float is not kept.
static Term skipRounding(const Term &term) {
  bool isCast = term.is(Op::Call) && StringRef(term->name).ends_with("float16");
  return isCast ? term[0] : term;
}

bool isRoundedEachStep(const Carry &carry) {
  return any_of(collect(carry.next, Op::Call), [&](const Term &call) {
    return skipRounding(call).is(Op::Infix) && contains(call, carry.start);
  });
}

/// Reads a condition as a comparison of `start` with something else.
static std::optional<Contest> matchContest(const Term &condition,
                                           const Term &start) {
  Terms tests, filters;
  for (const Term &part : getConjuncts(condition))
    (contains(part, start) ? tests : filters).push_back(part);
  if (tests.size() != 1)
    return std::nullopt;
  const Term &test = tests.front();
  if (test.is(Op::Holds)) {
    Term sign = getCoefficient(test[0], start);
    if (sign != Term(1) && sign != Term(-1))
      return std::nullopt;
    bool isStrict = Polynomial(test[0]).getConstant() < 0;
    return Contest{{sign == Term(1) ? "min" : "max",
                    start - sign * (test[0] + isStrict), makeAnd(filters)},
                   isStrict};
  }
  if (!test.is(Op::Infix) || !StringRef(test->name).starts_with("<") ||
      !is_contained(test->operands, start))
    return std::nullopt;
  bool isMax = test[0] == start;
  return Contest{{isMax ? "max" : "min", test[isMax], makeAnd(filters)},
                 test->name == "<"};
}

static std::optional<Update> matchUpdate(const Term &next, const Term &start);

static std::optional<Update> matchSelect(const Term &next, const Term &start) {
  if (contains(next[0], start)) {
    if (next[1] != start && next[2] != start)
      return std::nullopt;
    bool keepsIfTrue = next[1] == start;
    std::optional<Contest> contest = matchContest(next[0], start);
    if (!contest || contest->term != next[keepsIfTrue ? 2 : 1] ||
        (keepsIfTrue && !contest->filter.isTrue()))
      return std::nullopt;
    if (keepsIfTrue)
      contest->combiner = contest->combiner == "max" ? "min" : "max";
    return *contest;
  }
  std::optional<Update> yes = matchUpdate(next[1], start);
  std::optional<Update> no = matchUpdate(next[2], start);
  if (!yes || !no)
    return std::nullopt;
  Term filter = makeSelect(next[0], yes->filter, no->filter);
  if (yes->combiner.empty() || no->combiner.empty()) {
    const Update &only = yes->combiner.empty() ? *no : *yes;
    return Update{only.combiner, only.term, filter};
  }
  if (yes->combiner != no->combiner)
    return std::nullopt;
  return Update{yes->combiner, makeSelect(next[0], yes->term, no->term),
                filter};
}

/// An operation, of which one operand updates `start` in the same way.
static std::optional<Update>
matchOperation(StringRef combiner, ArrayRef<Term> operands, const Term &start) {
  Term inner, rest;
  for (const Term &operand : operands)
    if (!contains(operand, start))
      rest = rest ? apply(combiner, rest, operand) : operand;
    else if (std::exchange(inner, operand))
      return std::nullopt;
  std::optional<Update> update = matchUpdate(inner, start);
  if (!update || (!update->combiner.empty() && update->combiner != combiner))
    return std::nullopt;
  if (!update->combiner.empty())
    rest =
        makeSelect(update->filter, apply(combiner, update->term, rest), rest);
  return Update{combiner.str(), rest, makeBool(true)};
}

static std::optional<Update> matchUpdate(const Term &written,
                                         const Term &start) {
  Term next = skipRounding(written);
  if (next == start)
    return Update{"", {}, makeBool(false)};
  if (!contains(next, start))
    return std::nullopt;
  StringRef name = next->name;
  switch (next->op) {
  case Op::Select:
    return matchSelect(next, start);
  case Op::Sum:
    return matchOperation("sum", next->operands, start);
  case Op::Product: {
    Terms factors = next->operands;
    if (next->integer != 1)
      factors.emplace_back(next->integer);
    return factors.size() == 1 ? matchUpdate(factors[0], start)
                               : matchOperation("prod", factors, start);
  }
  case Op::And:
  case Op::Or:
    return matchOperation(next.is(Op::Or) ? "any" : "all", next->operands,
                          start);
  case Op::Call:
    if (name == "max" || name == "min")
      return matchOperation(name, next->operands, start);
    return std::nullopt;
  case Op::Infix:
    if (name == "+" || name == "*")
      return matchOperation(name == "+" ? "sum" : "prod", next->operands,
                            start);
    if (name == "-" && next->operands.size() == 2)
      return matchOperation("sum", {next[0], -next[1]}, start);
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

Term Accumulations::reduce(StringRef combiner, Term term, Term filter,
                           const Term &end) {
  term = resolve(term), filter = resolve(filter);
  Term index = range.index;
  if (contains(end, index))
    index = makeIndex(index->name + std::string(depth, '\''), getExtent(index));
  Substitution renaming{{range.index, index}};
  return makeReduce(combiner, {index, range.low, end},
                    substitute(term, renaming), substitute(filter, renaming));
}

/// Whether no finite value loses to `initial`.
static bool isIdentity(StringRef combiner, const Term &initial) {
  return initial.is(Op::Real) &&
         ((combiner == "max" && initial->real <= -FLT_MAX) ||
          (combiner == "min" && initial->real >= FLT_MAX));
}

/// The range of a loop whose first iteration was peeled off to give `initial`.
/// `shift` takes the loop's terms there.
static std::optional<Range> unpeel(const Range &range, const Term &initial,
                                   const Term &term, Substitution &shift) {
  Term extent = getExtent(range.index);
  if (!extent || substitute(term, {{range.index, -1}}) != initial)
    return std::nullopt;
  Term count = ungroup(extent) + 1;
  Term index = makeIndex(range.index->name + "'", group(count));
  shift = {{range.index, index - 1}};
  return Range{index, 0, count};
}

Term Accumulations::combine(StringRef combiner, const Term &initial,
                            const Term &term, const Term &filter,
                            const Term &end) {
  bool isWhole =
      filter.isTrue() && end == range.high && contains(term, range.index);
  Substitution shift;
  if (std::optional<Range> whole = unpeel(range, initial, term, shift);
      whole && isWhole)
    return makeReduce(combiner, *whole, substitute(resolve(term), shift),
                      filter);
  Term reduction = reduce(combiner, term, filter, end);
  bool repeatsFirst = isWhole && (combiner == "max" || combiner == "min") &&
                      substitute(term, {{range.index, range.low}}) == initial;
  bool mayBeEmpty = !filter.isTrue() || !end.isFixed();
  if (repeatsFirst || (isIdentity(combiner, initial) &&
                       (!mayBeEmpty || std::isinf(initial->real))))
    return reduction;
  return apply(combiner, initial, reduction);
}

/// A value that is set anew in some iterations: in all, in those where a
/// condition holds, or whenever another carried value finds a new extreme.
Term Accumulations::solveChoice(const Carry &carry, const Term &end) {
  const Term &next = carry.next;
  auto at = [&](const Term &term, const Term &position) {
    return substitute(resolve(term), {{range.index, position}});
  };
  if (!contains(next, carry.start))
    return makeSelect(makeLess(range.low, end), at(next, end - 1),
                      carry.initial);
  if (!next.is(Op::Select) || next[2] != carry.start ||
      contains(next[1], carry.start))
    return {};
  std::vector<Carry> extremes = carries;
  // The extreme may be read again each time, at the position that is kept.
  for (const Term &test : getConjuncts(next[0]))
    for (const Term &side : test.is(Op::Infix) ? test->operands : Terms())
      if (contains(side, carry.start))
        extremes.push_back(
            {side, substitute(side, {{carry.start, carry.initial}}),
             makeSelect(next[0], substitute(side, {{carry.start, next[1]}}),
                        side)});
  for (const Carry &other : extremes) {
    std::optional<Contest> contest = matchContest(next[0], other.start);
    std::optional<Update> update = matchUpdate(other.next, other.start);
    if (!contest || !update || update->combiner != contest->combiner ||
        update->term != contest->term)
      continue;
    const auto &[combiner, term, filter] = *update;
    if (!contest->isStrict && end != range.high)
      continue;
    if (!contest->isStrict) {
      // Of equals, the last wins.
      Term best({Op::Carried, term->sort, "best"});
      Term ties = makeAnd({filter, makeEqual(term, best)});
      Term last = makeSelect(reduce("any", ties, makeBool(true), end),
                             at(next[1], reduce("max", range.index, ties, end)),
                             carry.initial);
      Term own = makeIndex(range.index->name + "''", getExtent(range.index));
      return substitute(last,
                        {{best, substitute(combine(combiner, other.initial,
                                                   term, filter, end),
                                           {{range.index, own}})}});
    }
    Substitution shift;
    if (std::optional<Range> whole = unpeel(range, other.initial, term, shift);
        whole && filter.isTrue() && end == range.high &&
        at(next[1], -1) == carry.initial)
      return at(next[1], makeReduce("arg" + combiner, *whole,
                                    substitute(term, shift), filter) -
                             1);
    Term winner =
        at(next[1], range.low + reduce("arg" + combiner, term, filter, end));
    if (isIdentity(combiner, other.initial) && filter.isTrue() && end.isFixed())
      return winner;
    Term best = reduce(combiner, term, filter, end);
    return makeSelect(combiner == "max" ? makeLess(other.initial, best)
                                        : makeLess(best, other.initial),
                      winner, carry.initial);
  }
  if (contains(next[0], carry.start))
    return {};
  Term last = reduce("max", range.index, next[0], end);
  return makeSelect(reduce("any", next[0], makeBool(true), end),
                    at(next[1], last), carry.initial);
}

/// An online sum of exponentials, `s * exp(m - m') + e` with a running maximum
/// that goes from m to m', is the sum of `e` with the final maximum for m'.
Term Accumulations::solveRescaled(const Carry &carry, const Term &end) {
  if (carry.initial != makeReal(0))
    return {};
  for (const Carry &top : carries) {
    if (top.start->sort != Sort::Float || &top == &carry)
      continue;
    Term factor = makeCall("exp", Sort::Float, {top.start - top.next});
    Term latest = Term({Op::Carried, Sort::Float, "latest"});
    Term plain = substitute(carry.next, {{carry.start * factor, carry.start},
                                         {factor * carry.start, carry.start},
                                         {top.next, latest}});
    std::optional<Update> update = matchUpdate(plain, carry.start);
    if (!update || update->combiner != "sum" || !contains(carry.next, factor) ||
        contains(plain, top.start) || !contains(update->term, latest))
      continue;
    return substitute(reduce("sum", update->term, update->filter, end),
                      {{latest, solve(top, end)}});
  }
  return {};
}

Term Accumulations::solve(const Carry &carry, const Term &end) {
  SaveAndRestore deeper(depth, depth + 1);
  if (depth > deepestDependence)
    return makeUnknown(carry.start->sort);
  if (Term value = solveRescaled(carry, end))
    return value;
  if (std::optional<Update> update = matchUpdate(carry.next, carry.start)) {
    if (update->combiner.empty())
      return carry.initial;
    if (isRoundedEachStep(carry))
      update->term = skipRounding(update->term);
    return combine(update->combiner, carry.initial, update->term,
                   update->filter, end);
  }
  Term value = solveChoice(carry, end);
  return value ? value : makeUnknown(carry.start->sort);
}

Term Accumulations::getFinal(size_t position) {
  return solve(carries[position], range.high);
}

Term Accumulations::resolve(const Term &term) {
  return rewrite(term, [&](const Term &part) -> Term {
    for (const Carry &carry : carries) {
      if (part == carry.next && depth == 0 && contains(part, carry.start))
        return solve(carry, range.index + 1);
      if (part == carry.start)
        return solve(carry, range.index);
      if (part.is(Op::Carried) && part->name == carry.start->name)
        return makeUnknown(part->sort);
    }
    return {};
  });
}

} // namespace kgen::lift
