#include "Axes.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;

namespace kgen::lift {

/// Enough to fill a GPU, and for a CPU to finish in seconds.
constexpr int64_t usualElements = 1 << 24, usualWork = 1 << 30;
/// For a kernel whose tensors are not known.
constexpr int64_t usualSide = 1024;
constexpr int64_t cheapWork = 1 << 22;
constexpr std::array<int64_t, 3> trialWork{1 << 16, 1 << 18, 1 << 10};

Axes::Axes(const Kernel &kernel, Sizes given, std::vector<std::string> unused)
    : unused(std::move(unused)), used(this->unused.begin(), this->unused.end()),
      given(std::move(given)) {
  for (const Parameter &parameter : kernel.parameters) {
    taken.insert(parameter.name);
    if (!parameter.isPointer && !isFloat(parameter.type) &&
        parameter.type != ElementType::Bool)
      names.push_back(parameter.name);
  }
  for (const std::string &name : make_first_range(this->given))
    used.insert(name);
}

Term Axes::invent(StringRef wish) {
  std::string name = wish.str();
  if (!unused.empty()) {
    name = unused.front();
    unused.erase(unused.begin());
  } else {
    while (!taken.insert(name).second)
      name += '_';
  }
  use(makeParameter(name));
  return makeParameter(name);
}

Term Axes::factor(const Term &whole, const Term &part) {
  // A factor that is divided again stays, and the whole gains another.
  for (const auto &[name, own] : factors)
    if (own == whole->name) {
      derivations[name] = derivations[name] * part;
      use(part);
      return whole;
    }
  if (!derivations.contains(whole->name)) {
    Term rows = invent("rows");
    factors[whole->name] = rows->name;
    derivations[whole->name] = rows * part;
    use(whole + part);
  }
  return divideExactly(derivations.at(whole->name), part);
}

void Axes::use(const Term &term) {
  for (const Term &parameter : collect(term, Op::Parameter))
    if (parameter->sort == Sort::Integer) {
      used.insert(parameter->name);
      if (!is_contained(names, parameter->name))
        names.push_back(parameter->name);
    }
}

void Axes::suggest(const Term &term, Role role) {
  for (const Term &parameter : collect(term, Op::Parameter))
    roles.emplace(parameter->name, role);
}

void Axes::suggestDivisor(const Term &whole, const Term &divisor) {
  suggest(whole, Role::Extent);
  suggest(divisor, Role::Step);
  divisors.emplace(whole->name, divisor->name);
}

void Axes::require(const Term &condition) {
  if (condition.is(Op::Holds) && !is_contained(needs, condition))
    needs.push_back(condition);
  use(condition);
}

void Axes::requireMultiple(const Term &term, int64_t divisor) {
  Terms parameters = collect(term, Op::Parameter);
  if (parameters.empty())
    return;
  int64_t &multiple = multiples.emplace(parameters[0]->name, 1).first->second;
  multiple = std::lcm(multiple, divisor);
}

static Term replaceSizes(const Term &term, const Sizes &sizes) {
  return rewrite(term, [&](const Term &part) {
    bool isKnown = part.is(Op::Parameter) && sizes.contains(part->name);
    return isKnown ? Term(sizes.at(part->name)) : Term();
  });
}

bool Axes::contradicts(const Term &condition) const {
  return replaceSizes(condition, given).isFalse();
}

std::vector<std::string> Axes::getNames() const {
  std::vector<std::string> axes = names;
  erase_if(axes, [&](const std::string &name) { return !used.contains(name); });
  return axes;
}

Term Axes::getDerivation(const std::string &name) const {
  return derivations.contains(name) ? derivations.at(name) : Term();
}

std::vector<std::string> Axes::describeAssumptions() const {
  std::vector<std::string> assumptions;
  for (const Term &need : needs)
    assumptions.push_back(ungroup(need).getText());
  for (const auto &[name, multiple] : multiples)
    assumptions.push_back(name + " is a multiple of " + itostr(multiple));
  return assumptions;
}

Axes::Role Axes::getRole(const std::string &name) const {
  return roles.contains(name) ? roles.at(name) : Role::Extent;
}

int64_t Axes::evaluate(const Term &term, const Sizes &sizes) const {
  Substitution derived;
  for (const auto &[name, derivation] : derivations)
    derived[makeParameter(name)] = derivation;
  return replaceSizes(substitute(term, derived), sizes)
      .getInteger()
      .value_or(0);
}

int64_t Axes::findLargest(ArrayRef<Term> terms, const Sizes &sizes) const {
  int64_t largest = 0;
  for (const Term &term : terms)
    largest = std::max(largest, evaluate(term, sizes));
  return largest;
}

/// Moves the first size that helps: a pitch, or else one that must grow, or
/// else one that must shrink.
void Axes::satisfy(const Term &need, Sizes &sizes, const Sizes &kept) const {
  int64_t deficit = -evaluate(need[0], sizes);
  std::tuple<int, std::string, int64_t> best;
  for (const Term &parameter : collect(need, Op::Parameter)) {
    const std::string &name = parameter->name;
    if (kept.contains(name) || !sizes.contains(name))
      continue;
    int64_t unit = multiples.contains(name) ? multiples.at(name) : 1;
    Sizes moved = sizes;
    int64_t slope = 0;
    // A size that is divided must move further to be felt.
    for (int64_t least = unit; unit <= 64 * least; unit *= 2) {
      moved[name] = sizes.at(name) + unit;
      if ((slope = evaluate(need[0], moved) + deficit))
        break;
    }
    if (slope == 0)
      continue;
    int64_t change = unit * divideCeilSigned(deficit, std::abs(slope));
    int64_t value = sizes.at(name) + (slope > 0 ? change : -change);
    int rank =
        1 + (slope > 0) + 2 * (getRole(name) == Role::Pitch && slope > 0);
    if (value > 0 && (slope > 0 || getRole(name) == Role::Extent))
      best = std::max(best, {rank, name, value});
  }
  if (auto [rank, name, value] = best; rank > 0)
    sizes[name] = value;
}

Term Axes::findUnmet(const Sizes &sizes) const {
  for (const Term &need : needs)
    if (evaluate(need[0], sizes) < 0)
      return need;
  return {};
}

Sizes Axes::pick(int64_t side, std::optional<size_t> trial) const {
  constexpr int64_t windows[] = {3, 5, 3}, steps[] = {2, 1, 3},
                    offsets[] = {1, 2, 0};
  size_t variant = trial.value_or(0);
  Sizes sizes, kept;
  int64_t extents = 0;
  for (const std::string &name : getNames()) {
    if (derivations.contains(name))
      continue;
    Role role = getRole(name);
    int64_t value = role == Role::Window   ? windows[variant]
                    : role == Role::Step   ? steps[variant]
                    : role == Role::Offset ? offsets[variant]
                    : role == Role::Pitch  ? 1
                                           : side;
    // Two sizes that are equal would hide a confusion between them.
    if (trial && role == Role::Extent)
      value += (extents++ + variant) % 7 * (side / 16 + 1) + 1;
    if (auto multiple = multiples.find(name); multiple != multiples.end())
      value = multiple->second * (divideCeilSigned(value, multiple->second) +
                                  (trial ? (extents + variant) % 2 : 0));
    bool isSmall = role != Role::Extent && role != Role::Pitch;
    if (given.contains(name) && (!trial || (isSmall && variant == 0)))
      value = kept[name] = given.at(name);
    else if (fixed.contains(name))
      value = kept[name] =
          given.contains(name) ? given.at(name) : fixed.at(name);
    sizes[name] = value;
  }
  for (const auto &[whole, divisor] : divisors)
    if (sizes.contains(whole) && !kept.contains(whole) &&
        sizes.contains(divisor) && sizes[divisor] > 0)
      sizes[whole] =
          divideCeilSigned(sizes[whole], sizes[divisor]) * sizes[divisor];
  // Meeting one need may break another.
  for (size_t round = 0; round < 4 * needs.size(); ++round)
    if (Term need = findUnmet(sizes))
      satisfy(need, sizes, kept);
  return sizes;
}

Expected<Sizes> Axes::pickSizes() const {
  int64_t side = usualSide;
  if (!elementCounts.empty())
    for (side = 4; side < usualElements; side *= 2)
      if (Sizes larger = pick(2 * side, std::nullopt);
          findLargest(elementCounts, larger) > usualElements ||
          findLargest(workCounts, larger) > usualWork)
        break;
  Sizes sizes = pick(side, std::nullopt);
  for (const auto &[name, value] : given) {
    if (!is_contained(names, name))
      return badInput("the kernel has no size '" + name + "'; it has " +
                      (getNames().empty() ? "none" : join(getNames(), ", ")));
    if (multiples.contains(name) && value % multiples.at(name) != 0)
      return badInput("the kernel needs " + name + " to be a multiple of " +
                      Twine(multiples.at(name)));
    Term derivation = getDerivation(name);
    if (!derivation)
      continue;
    // The factor that was invented takes up the difference.
    if (const std::string &own = factors.at(name); !given.contains(own)) {
      sizes[own] = 1;
      sizes[own] = value / std::max<int64_t>(evaluate(derivation, sizes), 1);
    }
    if (evaluate(derivation, sizes) != value)
      return badInput("the kernel needs " + name + " = " +
                      derivation.getText());
  }
  if (Term need = findUnmet(sizes))
    return badInput("the kernel needs " + ungroup(need).getText());
  return sizes;
}

std::vector<Sizes> Axes::pickTrialSizes() const {
  constexpr int64_t largestSide = 2000;
  std::vector<Sizes> trials;
  for (auto [trial, work] : enumerate(trialWork)) {
    int64_t side = 5;
    auto grow = [](int64_t side) { return side * 3 / 2; };
    for (; grow(side) < largestSide >> trial; side = grow(side))
      if (Sizes larger = pick(grow(side), trial);
          workCounts.empty()
              ? side > 64
              : std::max(findLargest(workCounts, larger),
                         findLargest(elementCounts, larger)) > work)
        break;
    if (Sizes sizes = pick(side, trial);
        !findUnmet(sizes) && !is_contained(trials, sizes))
      trials.push_back(sizes);
  }
  // The sizes that will be used, if they are cheap.
  if (std::optional<Sizes> own = expectedToOptional(pickSizes());
      own && !workCounts.empty() && !is_contained(trials, *own) &&
      std::max(findLargest(workCounts, *own),
               findLargest(elementCounts, *own)) <= cheapWork)
    trials.push_back(*own);
  return trials;
}

std::vector<Sizes> Axes::pickTrialSizesForTiles() const {
  constexpr int64_t largestTile = 128;
  Axes coarse = *this;
  coarse.given.clear();
  for (int64_t &multiple : make_second_range(coarse.multiples))
    multiple = std::lcm(multiple, largestTile);
  std::vector<Sizes> trials = coarse.pickTrialSizes();
  // Powers of two, as far as the work allows.
  for (int64_t side = 2 * largestTile; side > 4; side /= 2) {

    Sizes sizes = coarse.pick(side, std::nullopt);
    if (findLargest(workCounts, sizes) > usualWork / 256)
      continue;
    if (!findUnmet(sizes) && !is_contained(trials, sizes))
      trials.push_back(sizes);
    break;
  }
  return trials;
}

} // namespace kgen::lift
