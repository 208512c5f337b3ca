// Makes simplified terms, and rewrites them. Arithmetic takes two integers or
// two floats.

#ifndef KGEN_LIFT_ALGEBRA_BUILDERS_H
#define KGEN_LIFT_ALGEBRA_BUILDERS_H

#include "Polynomial.h"

namespace kgen::lift {

Term operator+(const Term &lhs, const Term &rhs);
Term operator-(const Term &lhs, const Term &rhs);
Term operator*(const Term &lhs, const Term &rhs);
Term operator-(const Term &term);

/// Integers only. A divisor that is a size is taken to be positive.
Term makeQuotient(const Term &lhs, const Term &rhs);
Term makeRemainder(const Term &lhs, const Term &rhs);

/// A sum of parameters as a `Group`; any other term as it is.
Term group(const Term &term);
/// Multiplies out every `Group`.
Term ungroup(const Term &term);

Term makeLess(const Term &lhs, const Term &rhs);
Term makeAtMost(const Term &lhs, const Term &rhs);
Term makeEqual(const Term &lhs, const Term &rhs);

Term makeNot(const Term &condition);
Term makeAnd(llvm::ArrayRef<Term> conditions);
Term makeOr(const Term &lhs, const Term &rhs);
Term makeSelect(const Term &condition, const Term &lhs, const Term &rhs);
/// None for a condition that is true.
Terms getConjuncts(const Term &condition);

Term makeInfix(llvm::StringRef name, Sort sort, const Terms &operands);
Term makeCall(llvm::StringRef name, Sort sort, const Terms &operands);
Term makeLoad(llvm::StringRef array, Sort sort, const Terms &subscripts);
/// A bool, an integer or a float as another of the three.
Term convert(const Term &term, Sort sort);

/// `index` runs from `low` to just before `high`.
struct Range {
  Term index, low, high;
};

Term makeReduce(llvm::StringRef combiner, const Range &range, const Term &term,
                const Term &filter);

/// Builds a term like `term` from other operands.
Term rebuild(const Term &term, const Terms &operands);

/// Replaces the outermost parts for which `replace` gives a term.
Term rewrite(const Term &term, llvm::function_ref<Term(const Term &)> replace);
Term substitute(const Term &term, const Substitution &substitution);

/// Simplifies `term` for where all of `facts` hold.
Term assume(const Term &term, llvm::ArrayRef<Term> facts);

} // namespace kgen::lift

#endif // KGEN_LIFT_ALGEBRA_BUILDERS_H
