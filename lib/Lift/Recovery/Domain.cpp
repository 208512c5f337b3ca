#include "Domain.h"

#include "../Algebra/Bounds.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

/// From `limit >= 0`. `atom` is the index, or a quotient of it.
static Term findExtentIn(const Term &index, const Term &limit,
                         ArrayRef<Term> facts) {
  for (const Term &atom : Polynomial(limit).getAtoms()) {
    Term step = -getCoefficient(limit, atom);
    if (!step.isFixed() || getSign(step) <= 0 || !contains(atom, index))
      continue;
    Term room =
        (Polynomial(limit) + Polynomial(step) * Polynomial(atom)).getTerm();
    Term most = contains(room, index) ? Term() : findUpperBound(room, facts);
    if (!most)
      continue;
    Term count = makeQuotient(most + step, step);
    if (atom == index)
      return count;
    if (atom.is(Op::Quotient) && atom[1].isFixed())
      return findExtentIn(index, count * atom[1] - atom[0] - 1, facts);
  }
  return {};
}

Term findExtent(const Term &index, const Term &condition) {
  Terms conjuncts = getConjuncts(condition);
  Term best;
  for (const Term &part : conjuncts) {
    Term own;
    if (part.is(Op::Holds) || part.is(Op::IsZero))
      own = findExtentIn(index, part[0], conjuncts);
    if (part.is(Op::IsZero) && !own)
      own = findExtentIn(index, -part[0], conjuncts);
    if (part.is(Op::Or))
      for (const Term &alternative : part->operands) {
        Term its = findExtent(index, alternative);
        own = its ? getLarger(own, its) : its;
        if (!own)
          break;
      }
    if (own && (!best || getLarger(best, own) == best))
      best = own;
  }
  return best;
}

namespace {
class PieceBuilder {
public:
  PieceBuilder(Cell cell, Names names, Axes &axes)
      : cell(std::move(cell)), names(std::move(names)), axes(axes) {}

  void replace(const Substitution &substitution);
  Error bound();
  bool splitOne();
  Error dropUnusedIndices();
  Piece finish() const;

private:
  Terms getIndices() const;
  bool split(const Term &division, bool isInSubscript);

  Cell cell;
  Names names;
  Axes &axes;
};
} // namespace

void PieceBuilder::replace(const Substitution &substitution) {
  for (Term *term : {&cell.subscript, &cell.value, &cell.condition})
    *term = substitute(*term, substitution);
  for (Term &value : make_second_range(names))
    value = substitute(value, substitution);
}

Terms PieceBuilder::getIndices() const {
  return getFreeIndices(Term({Op::Call,
                              Sort::Place,
                              "",
                              {cell.subscript, cell.condition, cell.value}}));
}

Error PieceBuilder::bound() {
  for (const Term &index : getIndices())
    if (!getExtent(index))
      if (Term extent = findExtent(index, cell.condition))
        replace({{index, makeIndex(index->name, group(extent))}});
  for (const Term &index : getIndices())
    if (!getExtent(index))
      return badInput("which elements of '" + cell.array +
                      "' a loop writes depends on data");
  return Error::success();
}

/// Splits the index with the largest stride in a dividend, so that the division
/// comes out.
bool PieceBuilder::split(const Term &division, bool isInSubscript) {
  const Term &dividend = division[0], &divisor = division[1];
  Terms free = getIndices(), atoms = Polynomial(dividend).getAtoms();
  erase_if(atoms, [](const Term &atom) { return atom.isFixed(); });
  if (!divisor.isFixed() || atoms.empty() ||
      !all_of(atoms, [&](auto &atom) { return is_contained(free, atom); }))
    return false;
  Term index = *max_element(atoms, [&](const Term &lhs, const Term &rhs) {
    return isFinerStride(getCoefficient(dividend, lhs),
                         getCoefficient(dividend, rhs));
  });
  Term inner = divideExactly(divisor, getCoefficient(dividend, index));
  Term extent = getExtent(index);
  Substitution atZero;
  for (const Term &atom : atoms)
    atZero[atom] = 0;
  if (!inner || getSign(inner) <= 0 || inner == extent || inner == Term(1) ||
      substitute(dividend, atZero) != Term(0))
    return false;
  // Beside other coordinates, an index that is only divided is no flat one.
  auto isWhole = [](const Term &each) {
    return !StringRef(each->name).ends_with("/") &&
           !StringRef(each->name).ends_with("%");
  };
  if (!isInSubscript && division.is(Op::Quotient) &&
      count_if(getFreeIndices(cell.subscript), isWhole) > 1)
    return false;
  Term outer = divideExactly(extent, inner);
  if (!outer && extent.is(Op::Parameter) &&
      (isInSubscript || !inner.is(Op::Integer)))
    outer = axes.factor(extent, inner);
  if (!outer)
    return false;
  replace({{index, makeIndex(index->name + "/", outer) * inner +
                       makeIndex(index->name + "%", inner)}});
  return true;
}

bool PieceBuilder::splitOne() {
  for (const Term &term : {cell.subscript, cell.condition, cell.value})
    for (Op op : {Op::Remainder, Op::Quotient})
      for (const Term &division : collect(term, op))
        if (split(division, term == cell.subscript))
          return true;
  return false;
}

/// Threads that differ only in such an index must all write the same.
Error PieceBuilder::dropUnusedIndices() {
  Terms subscripting = getFreeIndices(cell.subscript);
  for (const Term &index : getIndices()) {
    if (is_contained(subscripting, index))
      continue;
    if (is_contained(getFreeIndices(cell.value), index) &&
        findExtent(index, cell.condition) != Term(1))
      return badInput("several threads write different values to one element "
                      "of '" +
                      cell.array + "'");
    replace({{index, 0}});
  }
  return Error::success();
}

Piece PieceBuilder::finish() const {
  Piece piece{cell, {}};
  piece.value = assume(cell.value, getConjuncts(cell.condition));
  for (bool mustEqual : {true, false})
    for (const auto &[name, value] : names) {
      Terms indices = collect(value, Op::Index);
      if (indices.size() == 1 &&
          (mustEqual ? value == indices[0] : (value - indices[0]).isFixed()))
        if (auto [entry, isNew] = piece.names.emplace(indices[0]->name, name);
            mustEqual && isSweep(indices[0]))
          entry->second = name;
    }
  return piece;
}

Expected<Piece> makePiece(const Cell &cell, const Substitution &coordinates,
                          const Names &names, Axes &axes) {
  constexpr int mostSplits = 16;
  PieceBuilder builder(cell, names, axes);
  builder.replace(coordinates);
  if (Error error = builder.bound())
    return error;
  for (int done = 0; done < mostSplits && builder.splitOne();)
    ++done;
  if (Error error = builder.dropUnusedIndices())
    return error;
  return builder.finish();
}

} // namespace kgen::lift
