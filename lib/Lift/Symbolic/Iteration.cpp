// Reads a loop's counters and its condition as a range of one index.

#include "../Algebra/Bounds.h"
#include "Executor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace kgen::lift {

constexpr int64_t warpThreads = 32;

Term getNumber(const Term &value) {
  return value.is(Op::Element) ? value[0] : value;
}

Term withNumber(const Term &value, const Term &number) {
  return value.is(Op::Element) ? rebuild(value, {number}) : number;
}

/// If a counter starts at one of a thread's coordinates and steps by their
/// number, the threads together count one by one. Gives that coordinate.
Term Executor::shareOut(const Term &start, const Term &step) {
  for (Dimension &each : now.dimensions) {
    auto startsAt = [&](const Term &coordinate) {
      return getCoefficient(start, coordinate) == Term(1);
    };
    if (startsAt(each.global) &&
        (step == each.blocks * each.threads ||
         (each.assumedThreads && step == each.blocks * each.assumedThreads)))
      return each.global;
    if (startsAt(each.block) && step == each.blocks)
      return each.block;
    if (startsAt(each.thread) && step.getInteger() >= warpThreads)
      each.assumedThreads = step;
    if (startsAt(each.thread) &&
        (step == each.threads || step == each.assumedThreads))
      return each.thread;
  }
  return {};
}

/// The number of iterations for which `test` holds at first, or null.
static Term countIterations(Term test, const Term &index) {
  if (test.is(Op::Not) && test[0].is(Op::IsZero)) {
    Term gap = test[0][0];
    test = makeLess(0, getSign(getCoefficient(gap, index)) < 0 ? gap : -gap);
  }
  if (!test.is(Op::Holds))
    return {};
  Term step = -getCoefficient(test[0], index);
  Term room =
      (Polynomial(test[0]) + Polynomial(step) * Polynomial(index)).getTerm();
  if (getSign(step) <= 0 || contains(room, index) ||
      contains(room, Op::Carried))
    return {};
  return makeQuotient(room + step, step);
}

/// The operands of a `min` or a `max` to which a term adds, each with that sum.
static Terms getLimits(const Term &term, StringRef function) {
  for (const Term &atom : Polynomial(term).getAtoms())
    if (atom.is(Op::Call) && atom->name == function &&
        getCoefficient(term, atom) == Term(1))
      return {term - atom + atom[0], term - atom + atom[1]};
  return {term};
}

/// A window of a fixed size that is clamped to an image becomes the whole
/// window, with tests. Gives how far that starts before `first`, or null.
static Term unclamp(const Term &first, const Term &index, Term &count,
                    Terms &tests) {
  Terms lows = getLimits(first, "max"), highs = getLimits(first + count, "min");
  for (const Term &low : lows)
    for (const Term &high : highs) {
      if (low.isFixed() || !(high - low).isFixed())
        continue;
      for (Term &test : tests)
        test = substitute(test, {{index, index + low - first}});
      for (const Term &limit : lows)
        tests.push_back(makeAtMost(limit, low + index));
      for (const Term &limit : highs)
        tests.push_back(makeLess(low + index, limit));
      count = high - low;
      return first - low;
    }
  return {};
}

std::optional<Executor::Iteration> Executor::findIteration(const Node &loop,
                                                           const Steps &steps) {
  Term index = makeIndex("loop#" + std::to_string(++symbols)), coordinate,
       first;
  Iteration iteration;
  for (const auto &[name, step] : steps) {
    if (!step)
      continue;
    const Term &value = now.state.variables[name];
    Term start = getNumber(value), number = start + step * index;
    if (Term shared = shareOut(start, step))
      coordinate = shared, number = start - shared + index;
    else if (step == Term(1) && !value.is(Op::Element) && !start.isFixed())
      first = start;
    iteration.counters[name] = withNumber(value, number);
  }
  Terms tests;
  {
    SaveAndRestore saved(now.state);
    forget(steps, "");
    now.losses -= std::ssize(steps);
    for (const auto &[name, value] : iteration.counters)
      now.state.variables[name] = value;
    tests = getConjuncts(evaluateAs(loop.children[0], Sort::Bool));
  }
  Term count, bound;
  for (const Term &test : tests) {
    Term own = countIterations(test, index);
    if (!own && contains(test, Op::Unknown))
      return std::nullopt;
    if (!own && contains(test, index) && !test.is(Op::Holds))
      return std::nullopt;
    if (own && (!count || (own.isFixed() && !count.isFixed())))
      count = own, bound = test;
  }
  if (!count)
    return std::nullopt;
  erase(tests, bound);
  if (Term lead = first && !count.isFixed()
                      ? unclamp(first, index, count, tests)
                      : Term())
    for (Term &value : make_second_range(iteration.counters))
      value = substitute(value, {{index, index - lead}});

  // A range that varies keeps its own numbers, if they cannot be negative.
  Term low = !count.isFixed() && first &&
                     (isNonNegative(first) || contains(first, Op::Load))
                 ? first
                 : 0;
  Term ranged = makeIndex(index->name, count.isFixed() ? group(count) : Term());
  Substitution shift{{index, ranged - low}};
  iteration.range = {ranged, low, low + count};
  iteration.isInRange =
      makeAnd({makeAtMost(low, index), makeLess(index, low + count)});
  iteration.filter = substitute(makeAnd(tests), shift);
  for (Term &value : make_second_range(iteration.counters))
    value = substitute(value, shift);
  iteration.isShared = bool(coordinate);
  for (Dimension &each : now.dimensions)
    if (is_contained({each.thread, each.block, each.global}, coordinate))
      each.strided.emplace(coordinate, count);
  return iteration;
}

} // namespace kgen::lift
