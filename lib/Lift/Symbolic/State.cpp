#include "State.h"

#include "../Algebra/Bounds.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

constexpr StringLiteral sweepPrefix = "sweep#";

Term makeSweep(const Term &stride) {
  return makeIndex(sweepPrefix.str() + "{" + stride.getText() + "}");
}

bool isSweep(const Term &index) {
  return StringRef(index->name).starts_with(sweepPrefix);
}

const Cell *State::find(StringRef array, const Term &subscript) const {
  auto found = find_if(cells, [&](const Cell &cell) {
    return cell.array == array && cell.subscript == subscript;
  });
  return found == cells.end() ? nullptr : &*found;
}

void State::write(Cell cell) {
  if (const Cell *older = find(cell.array, cell.subscript)) {
    if (older->condition != cell.condition)
      cell.value = makeSelect(cell.condition, cell.value, older->value);
    cell.condition = makeOr(cell.condition, older->condition);
    cells.erase(cells.begin() + (older - cells.data()));
  }
  cells.push_back(std::move(cell));
}

/// The part of `cell` that lies at `subscript`, whose condition is false if
/// there is none. Fails if that cannot be told.
static std::optional<Cell> locate(const Cell &cell, const Term &subscript,
                                  ArrayRef<Term> facts) {
  if (cell.subscript == subscript)
    return cell;
  std::vector<std::pair<Term, Term>> sweeps;
  Polynomial gap = Polynomial(subscript) - Polynomial(cell.subscript);
  for (const Term &index : collect(cell.subscript, Op::Index))
    if (isSweep(index)) {
      sweeps.emplace_back(getCoefficient(cell.subscript, index), index);
      gap = gap + Polynomial(sweeps.back().first) * Polynomial(index);
    }
  std::ranges::sort(sweeps, isFinerStride, &std::pair<Term, Term>::first);

  Substitution solution;
  Terms conditions;
  for (const auto &[stride, index] : reverse(sweeps)) {
    auto [steps, rest] = gap.divide(Polynomial(stride));
    solution[index] = steps.getTerm();
    conditions.push_back(makeAtMost(0, steps.getTerm()));
    gap = rest;
  }
  conditions.push_back(substitute(cell.condition, solution));
  Cell part{cell.array, subscript, substitute(cell.value, solution),
            makeAnd(conditions)};
  if (gap.isZero())
    return part;
  Term distance = gap.getTerm();
  // A distance that is a size is there to keep two elements apart.
  bool isApart = (distance.isFixed() && getSign(distance) != 0) ||
                 isNonNegative(distance - 1, facts) ||
                 isNonNegative(-distance - 1, facts);
  if (!isApart || (!sweeps.empty() && !distance.isFixed()))
    return std::nullopt;
  part.condition = makeBool(false);
  return part;
}

Term State::read(StringRef array, const Term &subscript,
                 const Term &unwritten) const {
  std::vector<Cell> layers;
  for (const Cell &cell : reverse(cells)) {
    if (cell.array != array)
      continue;
    std::optional<Cell> part = locate(cell, subscript, path);
    if (!part)
      return {};
    part->condition = assume(part->condition, path);
    layers.push_back(*part);
    if (part->condition.isTrue())
      break;
  }
  Term value = unwritten;
  for (const Cell &layer : reverse(layers))
    value = makeSelect(layer.condition, layer.value, value);
  return value;
}

void State::restrict(const Term &condition) {
  isLive = isLive && !condition.isFalse();
  append_range(path, getConjuncts(condition));
}

State merge(State first, State second) {
  if (!first.isLive || !second.isLive)
    return first.isLive ? first : second;
  auto [firstRest, secondRest] = std::ranges::mismatch(first.path, second.path);
  Term isFirst = makeAnd(Terms(firstRest, first.path.end()));
  Term isSecond = makeAnd(Terms(secondRest, second.path.end()));
  State merged{.path = {first.path.begin(), firstRest}};
  merged.restrict(makeOr(isFirst, isSecond));

  for (const auto &[name, value] : first.variables)
    if (auto other = second.variables.find(name);
        other != second.variables.end())
      merged.variables[name] = makeSelect(isFirst, value, other->second);
  for (const Cell &cell : first.cells) {
    Cell both = cell;
    const Cell *other = second.find(cell.array, cell.subscript);
    both.condition = makeSelect(isFirst, cell.condition,
                                other ? other->condition : makeBool(false));
    if (other)
      both.value = makeSelect(isFirst, cell.value, other->value);
    merged.cells.push_back(both);
  }
  for (Cell cell : second.cells)
    if (!first.find(cell.array, cell.subscript)) {
      cell.condition = makeAnd({makeNot(isFirst), cell.condition});
      merged.cells.push_back(cell);
    }
  return merged;
}

} // namespace kgen::lift
