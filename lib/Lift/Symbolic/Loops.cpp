// A loop runs once, for any iteration. Variables that count are written in
// terms of the loop's index, those that accumulate become reductions, and the
// elements that it writes become one cell. A short loop that defeats this is
// unrolled.

#include "../Algebra/Bounds.h"
#include "Executor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace kgen::lift {

constexpr int64_t mostUnrolled = 64;

static Term makeCarried(int64_t number, Sort sort,
                        const Terms &subscript = {}) {
  return Term({Op::Carried, sort, "@" + std::to_string(number), subscript});
}

void Executor::executeIteration(const Node &loop) {
  SaveAndRestore outer(now.continued, {});
  execute(loop.children[1]);
  rejoin(now.continued);
  execute(loop.children[2]);
}

Executor::Steps Executor::findSteps(const Node &loop) {
  SaveAndRestore saved(now);
  SaveAndRestore probing(isProbing, true);
  State before = now.state;
  for (Term &value : make_second_range(now.state.variables))
    if (getNumber(value)->sort != Sort::Place)
      value = withNumber(value, makeCarried(++symbols, getNumber(value)->sort));
  std::map<std::string, Term> starts = now.state.variables;
  evaluate(loop.children[0]);
  executeIteration(loop);

  Steps steps;
  Substitution unchanged;
  for (const auto &[name, start] : starts)
    if (now.state.variables[name] == start)
      unchanged[getNumber(start)] = getNumber(before.variables[name]);
    else
      steps[name];
  for (auto &[name, step] : steps) {
    const Term &start = starts[name], &next = now.state.variables[name];
    if (!next || getNumber(start)->sort != Sort::Integer ||
        next.is(Op::Element) != start.is(Op::Element) ||
        withNumber(start, getNumber(next)) != next)
      continue;
    Term difference = getNumber(next) - getNumber(start);
    if (all_of(collect(difference, Op::Carried),
               [&](const Term &part) { return unchanged.contains(part); }) &&
        !contains(difference, Op::Unknown))
      step = substitute(difference, unchanged);
  }
  return steps;
}

void Executor::forget(const Steps &steps, const Twine &reason) {
  for (const std::string &name : make_first_range(steps)) {
    Term &value = now.state.variables[name];
    value = withNumber(value, lose(getNumber(value)->sort, reason));
  }
}

/// Fails unless the number of iterations is a small constant, and nothing is
/// lost in them.
bool Executor::unroll(const Node &loop) {
  SaveAndRestore outer(now.broken, {});
  auto countTroubles = [&] { return now.losses + now.obstacles.size(); };
  size_t troubles = countTroubles();
  for (int64_t done = 0; done <= mostUnrolled && countTroubles() == troubles;
       ++done) {
    Term goesOn = evaluateAs(loop.children[0], Sort::Bool);
    if (goesOn.isFalse() || !now.state.isLive) {
      rejoin(now.broken);
      return true;
    }
    if (!goesOn.isTrue())
      break;
    executeIteration(loop);
  }
  return false;
}

/// A thread that breaks before it has changed anything, and that would do so in
/// every later iteration too, might as well go on.
void Executor::resumeBreaks(const Term &index, const State &start) {
  erase_if(now.broken, [&](const State &exit) {
    auto isFinal = [&](const Term &test) {
      return test.is(Op::Holds) &&
             getSign(getCoefficient(test[0], index)) > 0 &&
             !contains(test, Op::Carried) && !contains(test, Op::Load);
    };
    auto isUnchanged = [&](const Cell &cell) {
      const Cell *old = start.find(cell.array, cell.subscript);
      return old && old->value == cell.value;
    };
    if (!all_of(drop_begin(exit.path, start.path.size()), isFinal) ||
        !all_of(exit.cells, isUnchanged) ||
        !all_of(start.variables, [&](const auto &entry) {
          return exit.variables.at(entry.first) == entry.second;
        }))
      return false;
    now.state = merge(std::move(now.state), exit);
    return true;
  });
}

void Executor::executeOnce(const Node &loop, const Iteration &iteration) {
  const Range &range = iteration.range;
  Term extent = getExtent(range.index);
  Term count = findUpperBound(range.high - range.low, now.state.path);
  SaveAndRestore more(repeats,
                      repeats * (extent  ? extent
                                 : count ? count
                                         : makeParameter(dataDependent)));
  SaveAndRestore path(now.state.path);
  SaveAndRestore broken(now.broken, {}), returned(now.returned, {});
  for (const auto &[name, value] : iteration.counters)
    setVariable(name, value);
  if (!extent)
    now.state.restrict(iteration.isInRange);
  State start = now.state;
  branch(
      iteration.filter, [&] { return executeIteration(loop), Term(); },
      [] { return Term(); });
  resumeBreaks(range.index, start);
  if (now.broken.empty() && now.returned.empty())
    return;
  place = loop.place;
  obstruct("a loop is left early");
  rejoin(now.broken);
  rejoin(now.returned);
}

/// The cells that every iteration writes again, with the most that can be
/// said of their conditions for all iterations.
std::vector<Cell> Executor::findCarriedCells(const Node &loop,
                                             const Iteration &each) {

  SaveAndRestore saved(now);
  executeOnce(loop, each);
  std::vector<Cell> carried;
  for (Cell cell : now.state.cells) {
    const Cell *old = saved.get().state.find(cell.array, cell.subscript);
    if (contains(cell.subscript, each.range.index) ||
        contains(cell.subscript, Op::Carried) ||
        (old && old->value == cell.value && old->condition == cell.condition))
      continue;
    Terms conditions = getConjuncts(cell.condition);
    erase_if(conditions, [&](const Term &condition) {
      return contains(condition, each.range.index) ||
             contains(condition, Op::Carried);
    });
    cell.condition = makeAnd(conditions);
    carried.push_back(cell);
  }
  return carried;
}

/// Makes each cell of one iteration stand for all.
void Executor::sweepCells(const Iteration &iteration) {
  const Term &index = iteration.range.index;
  for (Cell cell : std::exchange(now.state.cells, {})) {
    if (contains(cell.subscript, index)) {
      Term stride = getCoefficient(cell.subscript, index);
      Term sweep = makeSweep(stride);
      if (stride == Term(0) || contains(cell.subscript, sweep))
        sweep = makeIndex(index->name + "s");
      Substitution renaming{{index, sweep}};
      cell.condition = makeAnd({iteration.isInRange, cell.condition});
      for (Term *term : {&cell.subscript, &cell.value, &cell.condition})
        *term = substitute(*term, renaming);
      for (size_t at = 0, count = now.names.size(); at < count; ++at)
        if (auto [name, value] = now.names[at]; contains(value, index))
          now.names.emplace_back(name, substitute(value, renaming));
    }
    now.state.write(cell);
  }
}

void Executor::summarize(const Node &loop, const Steps &steps,
                         const Iteration &iteration) {
  State before = now.state;
  std::vector<Carry> carries;
  std::vector<std::string> variables;
  for (const auto &[name, step] : steps)
    if (Term &value = now.state.variables[name]; !step) {
      Term start = makeCarried(++symbols, getNumber(value)->sort);
      carries.push_back({start, getNumber(value), {}});
      variables.push_back(name);
      value = withNumber(value, start);
    }
  std::vector<Cell> cells = findCarriedCells(loop, iteration);
  for (Cell &cell : cells) {
    Term initial = readArray(cell.array, cell.subscript);
    cell.value = makeCarried(++symbols, initial->sort, {cell.subscript});
    carries.push_back({cell.value, initial, {}});
    now.state.write(cell);
  }

  executeOnce(loop, iteration);
  place = loop.place;
  for (auto [carry, name] : zip(carries, variables))
    carry.next = getNumber(now.state.variables[name]);
  for (auto [carry, cell] : zip(drop_begin(carries, variables.size()), cells))
    carry.next = assume(now.state.find(cell.array, cell.subscript)->value,
                        getConjuncts(cell.condition));
  now.accumulatesNarrowly |= any_of(carries, isRoundedEachStep);
  auto unsolved = [&](Sort sort) {
    return lose(sort, iteration.isShared
                          ? "each thread accumulates only a part of a loop"
                          : "a loop carries a value that is no sum, product, "
                            "maximum or minimum");
  };
  if (iteration.isShared)
    for (Carry &carry : carries)
      carry.next = makeCall("partial", carry.start->sort, {carry.start});
  Accumulations solver(carries, iteration.range, unsolved);

  for (auto [at, name] : enumerate(variables))
    now.state.variables[name] =
        withNumber(before.variables[name], solver.getFinal(at));
  for (const auto &[name, value] : iteration.counters)
    now.state.variables[name] =
        substitute(value, {{iteration.range.index, iteration.range.high}});
  for (Cell &cell : now.state.cells) {
    auto carried = find_if(cells, [&](const Cell &each) {
      return each.array == cell.array && each.subscript == cell.subscript;
    });
    if (carried != cells.end())
      cell = {cell.array, cell.subscript,
              solver.getFinal(variables.size() + (carried - cells.begin())),
              carried->condition};
    else
      for (Term *term : {&cell.subscript, &cell.value, &cell.condition})
        *term = solver.resolve(*term);
  }
  sweepCells(iteration);
}

void Executor::executeLoop(const Node &loop) {
  Steps steps = findSteps(loop);
  place = loop.place;
  if (isProbing)
    return forget(steps, "");

  Progress start = now;
  if (std::optional<Iteration> iteration = findIteration(loop, steps)) {
    summarize(loop, steps, *iteration);
  } else {
    place = loop.place;
    constexpr StringLiteral reason =
        "a loop's number of iterations is not known";
    obstruct(reason);
    forget(steps, reason);
    executeOnce(loop, {{makeIndex(""), 0, 1}, makeBool(true), makeBool(true)});
  }
  if (now.losses == start.losses &&
      now.obstacles.size() == start.obstacles.size())
    return;
  std::swap(now, start);
  if (!unroll(loop))
    now = std::move(start);
}

} // namespace kgen::lift
