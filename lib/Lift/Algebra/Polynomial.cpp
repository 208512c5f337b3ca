#include "Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen::lift {

Polynomial::Polynomial(const Term &term) {
  for (const Term &part : term.is(Op::Sum) ? term->operands : Terms{term})
    if (part.is(Op::Integer) || part.is(Op::Product))
      add(part->operands, part->integer);
    else
      add({part}, 1);
}

Polynomial::Polynomial(const Terms &atoms, int64_t factor) {
  add(atoms, factor);
}

void Polynomial::add(const Terms &atoms, uint64_t factor) {
  int64_t &sum = monomials[atoms];
  sum = static_cast<int64_t>(sum + factor);
  if (sum == 0)
    monomials.erase(atoms);
}

Term Polynomial::getTerm() const {
  Terms parts;
  for (const auto &[atoms, factor] : monomials)
    if (atoms.empty())
      parts.emplace_back(factor);
    else if (atoms.size() == 1 && factor == 1 && monomials.size() == 1)
      return atoms.front();
    else
      parts.push_back(Term({Op::Product, Sort::Integer, "", atoms, factor}));
  if (parts.size() <= 1)
    return parts.empty() ? Term(0) : parts.front();
  // As people write it: indices first, and what is subtracted last.
  bool adds = any_of(parts, [](const Term &part) {
    return part.is(Op::Product) && part->integer > 0;
  });
  auto rank = [&](const Term &part) {
    return std::tuple(adds && part.is(Op::Integer), part->integer < 0,
                      part.isFixed(), -std::ssize(part->operands),
                      part.getText());
  };
  std::ranges::sort(parts, {}, rank);
  return Term({Op::Sum, Sort::Integer, "", std::move(parts)});
}

int64_t Polynomial::getConstant() const {
  auto found = monomials.find({});
  return found == monomials.end() ? 0 : found->second;
}

Terms Polynomial::getAtoms() const {
  Terms found;
  for (const Terms &atoms : make_first_range(monomials))
    for (const Term &atom : atoms)
      if (!is_contained(found, atom))
        found.push_back(atom);
  return found;
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const auto &[atoms, factor] : other.monomials)
    sum.add(atoms, factor);
  return sum;
}

Polynomial Polynomial::operator-(const Polynomial &other) const {
  Polynomial difference = *this;
  for (const auto &[atoms, factor] : other.monomials)
    difference.add(atoms, -static_cast<uint64_t>(factor));
  return difference;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial product;
  for (const auto &[left, leftFactor] : monomials)
    for (const auto &[right, rightFactor] : other.monomials) {
      Terms atoms;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(atoms));
      product.add(atoms, static_cast<uint64_t>(leftFactor) * rightFactor);
    }
  return product;
}

std::pair<Polynomial, Polynomial>
Polynomial::divide(const Polynomial &divisor) const {
  if (divisor.monomials.size() != 1)
    return {{}, *this};
  const auto &[own, ownFactor] = *divisor.monomials.begin();
  Polynomial quotient, rest;
  for (const auto &[atoms, factor] : monomials) {
    Terms others;
    std::set_difference(atoms.begin(), atoms.end(), own.begin(), own.end(),
                        std::back_inserter(others));
    if (others.size() + own.size() == atoms.size() && factor != INT64_MIN &&
        factor % ownFactor == 0)
      quotient.add(others, factor / ownFactor);
    else
      rest.add(atoms, factor);
  }
  return {quotient, rest};
}

Term getCoefficient(const Term &term, const Term &atom) {
  return Polynomial(term).divide(Polynomial(atom)).first.getTerm();
}

Term divideExactly(const Term &term, const Term &divisor) {
  auto [quotient, rest] = Polynomial(term).divide(Polynomial(divisor));
  return rest.isZero() && divisor != Term(0) ? quotient.getTerm() : Term();
}

int getSign(const Term &term) {
  bool hasPositive = false, hasNegative = false;
  for (const auto &[atoms, factor] : Polynomial(term).getMonomials())
    (factor > 0 ? hasPositive : hasNegative) = true;
  return hasPositive - hasNegative;
}

bool isFinerStride(const Term &lhs, const Term &rhs) {
  auto rank = [](const Term &stride) {
    std::pair<size_t, uint64_t> largest;
    for (const auto &[atoms, factor] : Polynomial(stride).getMonomials())
      largest = std::max(largest, {atoms.size(), AbsoluteValue(factor)});
    return largest;
  };
  return rank(lhs) < rank(rhs);
}

} // namespace kgen::lift
