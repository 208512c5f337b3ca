// Symbolic values. A term is immutable and simplified as it is built. Its text
// is the definition language's, and is also its identity.

#ifndef KGEN_LIFT_ALGEBRA_TERM_H
#define KGEN_LIFT_ALGEBRA_TERM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kgen::lift {

enum class Sort : uint8_t { Bool, Integer, Float, Place };

enum class Op : uint8_t {
  /// A bool or an integer, and a float.
  Integer,
  Real,
  /// A scalar parameter. An integer one is taken not to be negative.
  Parameter,
  /// Counts from 0. Its operand, if it has one, is its extent.
  Index,
  /// Integer arithmetic is a `Sum` of `Product`s; see Polynomial.h.
  Sum,
  Product,
  /// A sum of parameters that stays in one piece as a factor, so that every
  /// stride is one product.
  Group,
  /// These two floor.
  Quotient,
  Remainder,
  /// An integer is at least zero, or is zero.
  Holds,
  IsZero,
  Not,
  And,
  Or,
  Select,
  /// Any other operator, and a function or cast, by name.
  Infix,
  Call,
  /// What an array held at the launch. It has one subscript until shapes are
  /// known.
  Load,
  /// The operands are an index, its two bounds, a term and a filter.
  Reduce,
  /// What a variable holds at the start of some iteration of a loop.
  Carried,
  /// Its name says why the value is not known.
  Unknown,
  /// The places: an array at an offset, and a variable.
  Element,
  Variable,
};

class Term {
public:
  struct Parts {
    Op op;
    Sort sort;
    std::string name = {};
    std::vector<Term> operands = {};
    /// A constant, a product's coefficient, what tells `Unknown`s apart, or
    /// the largest value of a `Load` that is unsigned.
    int64_t integer = 0;
    double real = 0;
  };

  /// A null term.
  Term() = default;
  /// Simplifies nothing, but a term that is too long becomes `Unknown`.
  explicit Term(Parts parts);
  Term(int64_t value);

  explicit operator bool() const { return node != nullptr; }
  const Parts *operator->() const;
  const Term &operator[](size_t operand) const;
  bool is(Op op) const { return (*this)->op == op; }

  const std::string &getText() const;
  /// Whether it is made of constants and parameters alone.
  bool isFixed() const;
  std::optional<int64_t> getInteger() const;
  bool isTrue() const { return getInteger() == 1; }
  bool isFalse() const { return getInteger() == 0; }

  bool operator==(const Term &other) const;
  bool operator<(const Term &other) const;

private:
  struct Node;
  std::shared_ptr<const Node> node;
};

using Terms = std::vector<Term>;
using Substitution = std::map<Term, Term>;

Term makeBool(bool value);
Term makeReal(double value);
Term makeParameter(llvm::StringRef name, Sort sort = Sort::Integer);
Term makeIndex(llvm::StringRef name, const Term &extent = {});

/// Null for an index that has none.
Term getExtent(const Term &index);

/// Visits operands before their users, but not the extents of indices.
void walk(const Term &term, llvm::function_ref<void(const Term &)> visit);

/// The distinct parts that are an `op`, in the order of `walk`.
Terms collect(const Term &term, Op op);
bool contains(const Term &term, const Term &part);
bool contains(const Term &term, Op op);

/// The indices that no reduction inside `term` binds.
Terms getFreeIndices(const Term &term);

} // namespace kgen::lift

#endif // KGEN_LIFT_ALGEBRA_TERM_H
