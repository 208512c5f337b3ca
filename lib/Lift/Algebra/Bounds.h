// How large and how small an integer term can be, in terms of the parameters.
// The answers are safe but not complete. `facts` are conditions that hold.

#ifndef KGEN_LIFT_ALGEBRA_BOUNDS_H
#define KGEN_LIFT_ALGEBRA_BOUNDS_H

#include "Term.h"

namespace kgen::lift {

/// The tightest fixed bound that can be found, or null.
Term findUpperBound(const Term &term, llvm::ArrayRef<Term> facts = {});
Term findLowerBound(const Term &term, llvm::ArrayRef<Term> facts = {});

bool isNonNegative(const Term &term, llvm::ArrayRef<Term> facts = {});

/// The larger of two fixed terms, which may be a `max`. Either may be null.
Term getLarger(const Term &lhs, const Term &rhs);

/// Replaces each `d * (n // d)` that a fixed term adds by `n`.
Term forgetRounding(const Term &term);

} // namespace kgen::lift

#endif // KGEN_LIFT_ALGEBRA_BOUNDS_H
