#include "Shapes.h"

#include "../Algebra/Bounds.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen::lift {

constexpr size_t mostStrides = 8;

static Terms getVaryingAtoms(const Term &term) {
  Terms atoms = Polynomial(term).getAtoms();
  erase_if(atoms, [](const Term &atom) { return atom.isFixed(); });
  return atoms;
}

static bool fits(const Term &subscript, const Term &size,
                 ArrayRef<Term> facts) {
  return isNonNegative(subscript, facts) &&
         isNonNegative(size - subscript - 1, facts);
}

Terms Layout::split(const Term &flat, ArrayRef<Term> facts) const {
  Terms subscripts;
  Polynomial rest(flat);
  for (const Term &stride : strides) {
    auto [own, others] = rest.divide(Polynomial(stride));
    // Between constant strides, an offset may belong to either side.
    if (std::optional<int64_t> size = stride.getInteger(); size > 1) {
      int64_t carry = divideFloorSigned(others.getConstant(), *size);
      carry += !fits(others.getTerm() - carry * *size, stride, facts) &&
               2 * (others.getConstant() - carry * *size) > *size;
      own = own + Polynomial(carry);
      others = others - Polynomial(carry * *size);
    }
    subscripts.push_back(own.getTerm());
    rest = others;
  }
  return subscripts;
}

/// What indices are multiplied by, with and without constants, finest first.
static Terms findStrides(ArrayRef<Access> accesses) {
  Terms strides;
  for (const Access &access : accesses)
    for (auto [atoms, factor] : Polynomial(access.subscript).getMonomials()) {
      Terms sizes = atoms;
      erase_if(sizes, [](const Term &atom) { return !atom.isFixed(); });
      if (sizes.size() == atoms.size())
        continue;
      for (int64_t constant : {std::abs(factor), int64_t(1)})
        if (Term stride = Polynomial(sizes, constant).getTerm();
            stride != Term(1) && !is_contained(strides, stride))
          strides.push_back(stride);
    }
  std::ranges::sort(strides, isFinerStride);
  strides.resize(std::min(strides.size(), mostStrides));
  return strides;
}

/// Whether a guard limits the sum of two atoms as the flat subscript adds them,
/// which makes them parts of one dimension.
static bool areGuardedTogether(const Access &access, const Term &lhs,
                               const Term &rhs) {
  auto cross = [&](const Term &fact, const Term &one, const Term &other) {
    return (Polynomial(getCoefficient(fact[0], one)) *
            Polynomial(getCoefficient(access.subscript, other)))
        .getTerm();
  };
  return any_of(access.facts, [&](const Term &fact) {
    return fact.is(Op::Holds) && cross(fact, lhs, rhs) != Term(0) &&
           cross(fact, lhs, rhs) == cross(fact, rhs, lhs);
  });
}

namespace {
/// A layout without its outermost size, and how well it explains the accesses.
struct Candidate : Layout {
  int64_t score = 0;
  /// What the parameters must satisfy for it to be right.
  Terms needs;
};
} // namespace

/// A window that slides by a parameter reads just like a row of a padded
/// matrix. Only the parameter's name tells them apart.
static bool isNamedAsStep(const Term &size) {
  StringRef name = size->name;
  return size.is(Op::Parameter) && (name.starts_with_insensitive("stride") ||
                                    name == "step" || name == "hop");
}

/// Whether a subscript that cannot be proved to fit may be taken to.
static bool mayFit(const Term &subscript, const Term &size,
                   const Access &access, const Axes &axes,
                   Candidate &candidate) {
  Term last = findUpperBound(subscript, access.facts);
  if (!last || contains(subscript, Op::Load))
    return !size.is(Op::Integer) || contains(subscript, Op::Load);
  Term need = makeLess(last, size);
  bool isOwn = any_of(collect(size, Op::Parameter),
                      [&](const Term &part) { return contains(last, part); });
  bool isWindow = isNamedAsStep(size) &&
                  all_of(collect(subscript, Op::Index), [](const Term &index) {
                    return StringRef(index->name).starts_with("loop");
                  });
  if (size.is(Op::Integer) || isOwn || isWindow || axes.contradicts(need) ||
      !isNonNegative(subscript, access.facts))
    return false;
  candidate.needs.push_back(need);
  return true;
}

static bool judge(Candidate &candidate, const Access &access, const Axes &axes,
                  std::vector<int64_t> &doubts) {
  Terms subscripts = candidate.split(access.subscript, access.facts);
  for (size_t at = 1; at < subscripts.size(); ++at) {
    const Term &size = candidate.shape[at];
    if (!fits(subscripts[at], size, access.facts)) {
      if (!mayFit(subscripts[at], size, access, axes, candidate))
        return false;
      doubts[at] |= 1;
    }
    for (const Term &inner : getVaryingAtoms(subscripts[at]))
      for (const Term &outer : getVaryingAtoms(subscripts[at - 1]))
        if (areGuardedTogether(access, inner, outer))
          return false;
    // What is a step in one dimension is no size of another.
    for (const Term &subscript : subscripts)
      for (const Term &atom : getVaryingAtoms(subscript))
        if (getCoefficient(subscript, atom) == size)
          doubts[at] |= 4;
  }
  return true;
}

static Candidate chooseStrides(ArrayRef<Access> accesses, const Axes &axes) {
  Terms strides = findStrides(accesses);
  Candidate best{{{Term(1)}, {Term()}}, 0, {}};
  for (unsigned chosen = 1; chosen < 1U << strides.size(); ++chosen) {
    Candidate candidate{{{Term(1)}, {}}, 0, {}};
    for (auto [at, stride] : enumerate(strides))
      if (chosen >> at & 1) {
        candidate.shape.insert(
            candidate.shape.begin(),
            divideExactly(stride, candidate.strides.front()));
        candidate.strides.insert(candidate.strides.begin(), stride);
      }
    candidate.score = 2 * std::ssize(candidate.shape);
    if (is_contained(candidate.shape, Term()) || candidate.score <= best.score)
      continue;
    candidate.shape.insert(candidate.shape.begin(), Term());
    std::vector<int64_t> doubts(candidate.shape.size());
    if (!all_of(accesses, [&](const Access &access) {
          return judge(candidate, access, axes, doubts);
        }))
      continue;
    for (int64_t doubt : doubts)
      candidate.score -= doubt;
    if (candidate.score > best.score)
      best = candidate;
  }
  return best;
}

/// A subscript that skips a border at the start skips one at the end too, if
/// that makes the size simpler.
static Term addBorder(const Term &size, const Term &first) {
  if (!first || getSign(first) <= 0)
    return size;
  Term whole = ungroup(size + first);
  auto getComplexity = [](const Term &term) {
    return term.is(Op::Integer) ? -countr_zero<uint64_t>(term->integer)
                                : int(Polynomial(term).getMonomials().size());
  };
  bool isSimpler = getComplexity(whole) < getComplexity(ungroup(size));
  return isSimpler && size.getInteger().value_or(INT64_MAX) > 16 ? whole : size;
}

/// Null if no subscript has a bound.
static Term findOutermostSize(const Layout &layout, ArrayRef<Access> accesses) {
  Term size;
  for (const Access &access : accesses) {
    Term subscript = layout.split(access.subscript, access.facts).front();
    Term last = findUpperBound(subscript, access.facts);
    if (!last)
      continue;
    Term own = forgetRounding(ungroup(last)) + 1;
    size = getLarger(size,
                     addBorder(own, findLowerBound(subscript, access.facts)));
  }
  return size;
}

/// Tells the sizes of windows, their steps and their padding from the others.
static void suggestRoles(const Layout &layout, const Access &access, Axes &axes,
                         Terms &offsets) {
  for (const Term &subscript : layout.split(access.subscript, access.facts)) {
    Terms atoms = getVaryingAtoms(subscript);
    if (atoms.size() == 1 && !atoms[0].is(Op::Index) &&
        !contains(subscript, Op::Load) && !contains(subscript, Op::Quotient) &&
        !contains(subscript, Op::Remainder))
      atoms = collect(subscript, Op::Index);
    Term offset = subscript;
    for (const Term &atom : atoms) {
      Term step = getCoefficient(subscript, atom);
      offset = offset - (Polynomial(step) * Polynomial(atom)).getTerm();
      if (atoms.size() > 1 && atom.is(Op::Index) && getExtent(atom) &&
          StringRef(atom->name).starts_with("loop") && step.getInteger() <= 1)
        axes.suggest(getExtent(atom), Axes::Role::Window);
    }
    for (const Term &atom : atoms)
      if (layout.strides.size() > 1 ||
          isNamedAsStep(getCoefficient(subscript, atom)))
        axes.suggest(getCoefficient(subscript, atom), Axes::Role::Step);
    if (offset.isFixed() && getSign(offset) < 0)
      offsets.push_back(offset);
  }
}

/// A tensor that lacks just its last border is as long as one that has it.
static void matchBorders(Layout &layout, const Access &access,
                         const Layouts &layouts) {
  Term first = findLowerBound(
      layout.split(access.subscript, access.facts).front(), access.facts);
  if (!first || getSign(first) <= 0)
    return;
  Terms whole = layout.shape;
  whole.front() = ungroup(whole.front() + first);
  if (any_of(make_second_range(layouts),
             [&](const Layout &other) { return other.shape == whole; }))
    layout.shape = whole;
}

Layouts inferLayouts(ArrayRef<Access> accesses, Axes &axes) {
  std::map<std::string, std::vector<Access>> byTensor;
  for (const Access &access : accesses)
    byTensor[access.array].push_back(access);
  Layouts layouts;
  Substitution invented;
  Terms offsets;
  for (const auto &[name, own] : byTensor) {
    if (any_of(own, [](auto &each) {
          return contains(each.subscript, Op::Unknown);
        }))
      continue;
    Candidate layout = chooseStrides(own, axes);
    Term &size = layout.shape.front() = findOutermostSize(layout, own);
    if (!size) {
      // Tensors with one subscript have one length.
      Term &known = invented[layout.split(own[0].subscript, {}).front()];
      size = known = known ? known : axes.invent(name + "_length");
    }
    for (const Access &access : own) {
      axes.use(access.subscript);
      suggestRoles(layout, access, axes, offsets);
    }
    for (const Term &need : layout.needs) {
      axes.require(need);
      for (const Term &dimension : drop_begin(layout.shape))
        if (dimension.is(Op::Parameter) &&
            collect(need, Op::Parameter).size() > 1 &&
            getCoefficient(need[0], dimension) == Term(1))
          axes.suggest(dimension, Axes::Role::Pitch);
    }
    axes.use(size);
    axes.elementCounts.push_back(size * layout.strides.front());
    layouts[name] = layout;
  }
  for (auto &[name, layout] : layouts)
    if (byTensor[name].size() == 1)
      matchBorders(layout, byTensor[name].front(), layouts);
  for (const Layout &layout : make_second_range(layouts))
    for (const Term &size : layout.shape)
      if (size.is(Op::Parameter))
        axes.suggest(size, Axes::Role::Extent);
  for (const Term &offset : offsets)
    axes.suggest(offset, Axes::Role::Offset);
  return layouts;
}

Term mapLoads(const Term &term, const Terms &facts,
              function_ref<Term(const Term &, const Terms &)> replace) {
  if (!contains(term, Op::Load))
    return term;
  Terms operands;
  for (auto [at, operand] : enumerate(term->operands)) {
    Terms known = facts;
    auto learn = [&](const Term &fact) {
      append_range(known, getConjuncts(fact));
    };
    if (term.is(Op::Select) && at > 0)
      learn(at == 1 ? term[0] : makeNot(term[0]));
    if (term.is(Op::And) || term.is(Op::Or))
      for (const Term &earlier : ArrayRef(term->operands).take_front(at))
        learn(term.is(Op::And) ? earlier : makeNot(earlier));
    if (term.is(Op::Reduce) && at >= 3)
      learn(makeAnd({makeAtMost(term[1], term[0]), makeLess(term[0], term[2]),
                     at == 3 ? term[4] : makeBool(true)}));
    operands.push_back(mapLoads(operand, known, replace));
  }
  Term result = rebuild(term, operands);
  return term.is(Op::Load) ? replace(result, facts) : result;
}

} // namespace kgen::lift
