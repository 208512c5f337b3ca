// Atoms that vary are eliminated one at a time, each by a fact that bounds it
// or by its own range, until only parameters are left.

#include "Bounds.h"

#include "Builders.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

constexpr size_t mostCandidates = 8;

Term forgetRounding(const Term &term) {
  Term result = term;
  for (const Term &atom : Polynomial(term).getAtoms())
    if (atom.is(Op::Quotient))
      if (Term times = divideExactly(getCoefficient(term, atom), atom[1]);
          times && getSign(times) > 0)
        result = result + (Polynomial(times) *
                           (Polynomial(atom[0]) - Polynomial(atom * atom[1])))
                              .getTerm();
  return result;
}

/// `counts` are atoms that are at least 1; all others are at least 0.
static bool isFixedNonNegative(const Term &term, ArrayRef<Term> counts = {}) {
  if (term.is(Op::Integer))
    return term->integer >= 0;
  if (getSign(term) > 0)
    return true;
  Substitution raised;
  for (const Term &count : counts)
    raised[count] = count + 1;
  // Scaled by its divisor, a quotient can give way to its dividend.
  Term scaled = ungroup(term);
  for (const Term &atom : Polynomial(scaled).getAtoms())
    if (atom.is(Op::Quotient) && atom[1].is(Op::Integer))
      scaled = scaled * atom[1];
  for (const Term &form : {term, -forgetRounding(-scaled)}) {
    Term shifted = rewrite(form, [&](const Term &part) {
      if (raised.contains(part))
        return raised.at(part);
      return part.is(Op::Sum) || part.is(Op::Product) ? Term() : part;
    });
    if (shifted == Term(0) || getSign(shifted) > 0)
      return true;
  }
  return false;
}

Term getLarger(const Term &lhs, const Term &rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  // Sizes that are compared here belong to tensors that are not empty.
  Terms counts = Polynomial(lhs - rhs).getAtoms();
  if (isFixedNonNegative(lhs - rhs, counts))
    return lhs;
  if (isFixedNonNegative(rhs - lhs, counts))
    return rhs;
  if (lhs.is(Op::Call) && lhs->name == "max" &&
      is_contained(lhs->operands, rhs))
    return lhs;
  return makeCall("max", Sort::Integer, {lhs, rhs});
}

static Term findBound(const Term &term, ArrayRef<Term> facts, bool isUpper) {
  return isUpper ? findUpperBound(term, facts) : findLowerBound(term, facts);
}

/// Like `getLarger`, but gives up a little to spare a `max` with a constant.
static Term coverBoth(Term lhs, Term rhs) {
  Term larger = getLarger(lhs, rhs);
  if (lhs.is(Op::Integer))
    std::swap(lhs, rhs);
  int sign = getSign(lhs - Polynomial(lhs).getConstant());
  if (larger == lhs || larger == rhs || !rhs.is(Op::Integer) || sign == 0)
    return larger;
  int64_t atOne = 0;
  for (const auto &[atoms, factor] : Polynomial(lhs).getMonomials())
    atOne += factor;
  return sign > 0 ? lhs + rhs - atOne : Term(atOne);
}

/// A bound of whichever of two terms is chosen, each under its own condition.
static Term boundEither(const Term &condition, const Term &lhs, const Term &rhs,
                        ArrayRef<Term> facts, bool isUpper) {
  auto boundIf = [&](const Term &term, const Term &chosen) {
    Terms known = getConjuncts(chosen);
    append_range(known, facts);
    return findBound(term, known, isUpper);
  };
  Term left = boundIf(lhs, condition), right = boundIf(rhs, makeNot(condition));
  if (!left || !right)
    return {};
  Term both = isUpper ? coverBoth(left, right) : coverBoth(-left, -right);
  if (isUpper)
    return both;
  // A fixed atom counts as not negative, which this one may be.
  return both.is(Op::Call) ? Term() : -both;
}

/// Terms that bound an atom by its nature. Some may be null.
static Terms getOwnBounds(const Term &atom, ArrayRef<Term> facts,
                          bool isUpper) {
  if (atom.is(Op::Index)) {
    Term extent = getExtent(atom);
    return {!isUpper ? Term(0) : extent ? extent - 1 : Term()};
  }
  if (atom.is(Op::Select))
    return {boundEither(atom[0], atom[1], atom[2], facts, isUpper)};
  if (atom.is(Op::Remainder) && atom[1].isFixed())
    return {isUpper ? atom[1] - 1 : Term(0)};
  if (atom.is(Op::Quotient) && atom[1].isFixed() && getSign(atom[1]) > 0) {
    Term bound = findBound(atom[0], facts, isUpper);
    if (bound && (isUpper || isFixedNonNegative(bound)))
      return {makeQuotient(bound, atom[1])};
  }
  if (atom.is(Op::Load) && atom->integer > 0)
    return {isUpper ? atom->integer : 0};
  if (atom.is(Op::Reduce) && atom->name == "sum" && !isUpper &&
      isNonNegative(atom[3]))
    return {0};
  if (atom.is(Op::Infix) && atom->name == "&" && atom[1].getInteger() >= 0)
    return {isUpper ? atom[1] : Term(0)};
  if (!atom.is(Op::Call) || (atom->name != "min" && atom->name != "max"))
    return {};
  bool isMin = atom->name == "min";
  if (isMin == isUpper)
    return atom->operands;
  Term gap = isMin ? atom[1] - atom[0] : atom[0] - atom[1];
  return {boundEither(Term({Op::Holds, Sort::Bool, "", {gap}}), atom[0],
                      atom[1], facts, isUpper)};
}

static void addUpperBounds(const Term &term, ArrayRef<Term> facts,
                           Terms &bounds, int64_t &steps) {
  if (bounds.size() == mostCandidates || --steps < 0)
    return;
  if (term.isFixed())
    return bounds.push_back(term);
  // The bounds of a longer atom may bring back the shorter ones inside it.
  Term atom = *max_element(Polynomial(term).getAtoms(), [](auto &a, auto &b) {
    return std::pair(!a.isFixed(), a.is(Op::Index) ? 0 : a.getText().size()) <
           std::pair(!b.isFixed(), b.is(Op::Index) ? 0 : b.getText().size());
  });
  Term factor = getCoefficient(term, atom);
  if (!factor.isFixed() || getSign(factor) == 0)
    return;
  auto addPlus = [&](const Term &lhs, const Term &rhs, ArrayRef<Term> left) {
    addUpperBounds(
        (Polynomial(term) + Polynomial(lhs) * Polynomial(rhs)).getTerm(), left,
        bounds, steps);
  };
  for (const Term &fact : facts)
    if (fact.is(Op::Holds))
      if (Term times = divideExactly(-factor, getCoefficient(fact[0], atom));
          times && getSign(times) > 0) {
        Terms others = facts;
        erase(others, fact);
        addPlus(times, fact[0], others);
      }
  for (const Term &bound : getOwnBounds(atom, facts, getSign(factor) > 0))
    if (bound)
      addPlus(factor, bound - atom, facts);
}

static Terms findUpperBounds(const Term &term, ArrayRef<Term> facts) {
  Terms bounds;
  int64_t steps = 200;
  addUpperBounds(term, facts, bounds, steps);
  return bounds;
}

/// Of bounds that cannot be compared, a fact about the term itself is likeliest
/// to be meant, and then the extents of its indices.
Term findUpperBound(const Term &term, ArrayRef<Term> facts) {
  Terms bounds;
  for (const Term &fact : facts)
    if (fact.is(Op::Holds) && !term.isFixed() && (term + fact[0]).isFixed())
      bounds.push_back(term + fact[0]);
  if (bounds.empty() && !facts.empty())
    bounds = findUpperBounds(term, {});
  append_range(bounds, findUpperBounds(term, facts));
  Term best;
  for (const Term &bound : bounds)
    if (!best || getLarger(best, bound) == best)
      best = bound;
  return best;
}

Term findLowerBound(const Term &term, ArrayRef<Term> facts) {
  Term bound = findUpperBound(-term, facts);
  return bound ? -bound : bound;
}

bool isNonNegative(const Term &term, ArrayRef<Term> facts) {
  // An index exists only where its extent is positive.
  Terms counts;
  for (const Term &index : collect(term, Op::Index))
    if (Term extent = getExtent(index); extent && !extent.is(Op::Sum))
      append_range(counts, Polynomial(extent).getAtoms());
  auto isProved = [&](const Term &rest, ArrayRef<Term> known) {
    return any_of(findUpperBounds(-rest, known), [&](const Term &bound) {
      return isFixedNonNegative(-bound, counts);
    });
  };
  return isProved(term, facts) || any_of(facts, [&](const Term &fact) {
           return fact.is(Op::Holds) && isProved(term - fact[0], {});
         });
}

} // namespace kgen::lift
