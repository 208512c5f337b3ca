#include "Outputs.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

constexpr int64_t mostEnumerated = 16;

namespace {
/// A piece's indices in terms of those of the element that it writes.
struct Solution {
  Substitution indices;
  Terms conditions;

  bool solve(const Term &subscript, const Term &position,
             ArrayRef<Term> unknowns);
};
} // namespace

/// Reads the indices in `subscript` off `position`, like the digits of a
/// number.
bool Solution::solve(const Term &subscript, const Term &position,
                     ArrayRef<Term> unknowns) {
  Term offset = substitute(subscript, indices);
  std::vector<std::pair<Term, Term>> digits;
  for (const Term &index : unknowns)
    if (Term stride = getCoefficient(offset, index); stride != Term(0)) {
      if (!stride.isFixed() || getSign(stride) == 0)
        return false;
      digits.emplace_back(stride, index);
      Term first = getSign(stride) > 0 ? 0 : getExtent(index) - 1;
      offset = substitute(offset, {{index, first}});
    }
  if (contains(offset, Op::Load) || any_of(unknowns, [&](const Term &index) {
        return contains(offset, index);
      }))
    return false;
  std::ranges::sort(digits, isFinerStride, &std::pair<Term, Term>::first);

  // The two are equal. `rest` cancels in sums, and `left` has known bounds.
  Term rest = position - offset, left = rest;
  conditions.push_back(makeAtMost(0, rest));
  for (const auto &[signedStride, index] : reverse(digits)) {
    bool isForward = getSign(signedStride) > 0;
    Term stride = isForward ? signedStride : -signedStride;
    Term digit = makeQuotient(rest, stride), extent = getExtent(index);
    conditions.push_back(makeLess(makeQuotient(left, stride), extent));
    indices[index] = isForward ? digit : extent - 1 - digit;
    rest = rest - digit * stride;
    left = makeRemainder(left, stride);
  }
  conditions.push_back(makeEqual(left, 0));
  return true;
}

/// Tries each value of an index that has few.
static bool alwaysHolds(const Term &condition) {
  for (const Term &index : getFreeIndices(condition))
    if (Term extent = getExtent(index);
        extent.getInteger().value_or(INT64_MAX) <= mostEnumerated)
      return all_of(seq(extent->integer), [&](int64_t value) {
        return alwaysHolds(substitute(condition, {{index, value}}));
      });
  return condition.isTrue();
}

/// A kernel that writes both halves of a row means the row to be even.
static bool coversAll(const Term &condition, Axes &axes) {
  if (alwaysHolds(condition))
    return true;
  for (const Term &share : collect(condition, Op::Quotient)) {
    if (!share[0].is(Op::Parameter) || !share[1].is(Op::Integer))
      continue;
    Substitution exact{{share[0], share[0] * share[1]}};
    for (const Term &index : getFreeIndices(condition))
      exact[index] =
          makeIndex(index->name, substitute(getExtent(index), exact));
    if (alwaysHolds(substitute(condition, exact))) {
      axes.requireMultiple(share[0], share[1]->integer);
      return true;
    }
  }
  return false;
}

/// The one value of cases that each do the same to another lane of a vector, or
/// null. Each case is a condition and a value.
static Term mergeLanes(ArrayRef<std::pair<Term, Term>> cases,
                       const Term &lane) {
  if (getExtent(lane) != Term(std::ssize(cases)))
    return {};
  Term merged;
  for (auto [at, each] : enumerate(cases)) {
    Term own = static_cast<int64_t>(at);
    Term value = rewrite(each.second, [&](const Term &part) -> Term {
      if (!part.is(Op::Load) || part->operands.back() != own)
        return {};
      Terms subscripts = part->operands;
      subscripts.back() = lane;
      return rebuild(part, subscripts);
    });
    if (!substitute(each.first, {{lane, own}}).isTrue() ||
        (merged && merged != value))
      return {};
    merged = value;
  }
  return merged;
}

static Expected<Statement>
solveOutput(ArrayRef<const Piece *> pieces, const Layouts &layouts, Axes &axes,
            std::map<std::string, std::string> &names) {
  Statement statement{pieces.front()->array, {}, {}};
  const Layout &layout = layouts.at(statement.target);
  for (auto [at, size] : enumerate(layout.shape))
    statement.indices.push_back(
        makeIndex(statement.target + "#" + std::to_string(at), group(size)));

  std::vector<std::pair<Term, Term>> cases;
  Term isWritten = makeBool(false);
  for (const Piece *piece : pieces) {
    Terms facts = getConjuncts(piece->condition);
    Terms unknowns = getFreeIndices(piece->subscript);
    Solution solution;
    for (auto [subscript, position] :
         zip_equal(layout.split(piece->subscript, facts), statement.indices)) {
      if (!solution.solve(subscript, position, unknowns))
        return badInput("the element of '" + statement.target +
                        "' that a thread writes is not a linear function of "
                        "its indices");
      for (const Term &index : getFreeIndices(subscript))
        if (piece->names.contains(index->name))
          names.emplace(position->name, piece->names.at(index->name));
    }
    names.insert(piece->names.begin(), piece->names.end());
    auto translate = [&](const Term &term, const Terms &known) {
      return substitute(
          mapLoads(term, known,
                   [&](const Term &load, const Terms &around) {
                     return rebuild(
                         load, layouts.at(load->name).split(load[0], around));
                   }),
          solution.indices);
    };
    solution.conditions.push_back(translate(piece->condition, {}));
    cases.emplace_back(makeAnd(solution.conditions),
                       translate(piece->value, facts));
    isWritten = makeOr(isWritten, cases.back().first);
  }

  if (Term value = mergeLanes(cases, statement.indices.back())) {
    statement.value = value;
    return statement;
  }
  if (!coversAll(isWritten, axes))
    statement.value =
        makeLoad(statement.target, cases[0].second->sort, statement.indices);
  for (const auto &[condition, value] : cases)
    statement.value =
        statement.value ? makeSelect(condition, value, statement.value) : value;
  return statement;
}

Expected<Outputs> solveOutputs(ArrayRef<Piece> pieces, const Layouts &layouts,
                               Axes &axes) {
  MapVector<StringRef, std::vector<const Piece *>> byTensor;
  for (const Piece &piece : pieces)
    byTensor[piece.array].push_back(&piece);
  Outputs outputs;
  for (const auto &[name, own] : byTensor)
    if (Error error = solveOutput(own, layouts, axes, outputs.names)
                          .moveInto(outputs.statements.emplace_back()))
      return error;
  return outputs;
}

} // namespace kgen::lift
