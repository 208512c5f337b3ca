// The normal form of integer terms, in which strides can be read off: a sum of
// products of atoms. An atom is any integer term but a sum, product or
// constant.

#ifndef KGEN_LIFT_ALGEBRA_POLYNOMIAL_H
#define KGEN_LIFT_ALGEBRA_POLYNOMIAL_H

#include "Term.h"

namespace kgen::lift {

class Polynomial {
public:
  Polynomial() = default;
  explicit Polynomial(const Term &term);
  /// One monomial, whose atoms are sorted.
  Polynomial(const Terms &atoms, int64_t factor);

  Term getTerm() const;
  /// The coefficient of each product of atoms. None is zero.
  std::map<Terms, int64_t> getMonomials() const { return monomials; }
  bool isZero() const { return monomials.empty(); }
  int64_t getConstant() const;
  Terms getAtoms() const;

  /// Coefficients wrap, as the language's integers do.
  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;

  /// Parts the monomials into multiples of `divisor`, which are divided by it,
  /// and the rest. A sum divides none of them.
  std::pair<Polynomial, Polynomial> divide(const Polynomial &divisor) const;

private:
  void add(const Terms &atoms, uint64_t factor);

  std::map<Terms, int64_t> monomials;
};

/// What `atom` is multiplied by in `term`.
Term getCoefficient(const Term &term, const Term &atom);

/// `term / divisor`, or null unless every monomial is a multiple.
Term divideExactly(const Term &term, const Term &divisor);

/// 1 or -1 if all coefficients have that sign, and otherwise 0.
int getSign(const Term &term);

/// Orders strides so that each follows those that divide it.
bool isFinerStride(const Term &lhs, const Term &rhs);

} // namespace kgen::lift

#endif // KGEN_LIFT_ALGEBRA_POLYNOMIAL_H
