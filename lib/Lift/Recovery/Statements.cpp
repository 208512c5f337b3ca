#include "Statements.h"

#include "Windows.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace llvm;

namespace kgen::lift {

namespace {
class Writer {
public:
  Writer(const Outputs &outputs, const Layouts &layouts,
         std::set<std::string> reserved)
      : outputs(outputs), layouts(layouts), reserved(std::move(reserved)) {}

  std::vector<std::string> run(const Kernel &kernel);

private:
  Term padFactor(const Term &term, Terms &conditions, const Term &filler) const;
  Term padReduction(const Term &reduction, Terms conditions) const;
  Term usePadding(const Term &term) const;
  void countUses(const Term &term);
  Term hoistInside(const Term &reduction, Terms scope);
  Term hoist(const Term &term, const Terms &scope);
  std::string takeName(std::string wish, std::set<std::string> &taken) const;
  void write(const Statement &statement, bool statesRanges);

  const Outputs &outputs;
  Layouts layouts;
  std::set<std::string> reserved;
  /// By `getKey`: how often each reduction appears, and its intermediate.
  std::map<std::string, int64_t> uses;
  std::map<std::string, std::string> hoisted;
  std::vector<std::string> lines;
};
} // namespace

/// Pads the reads that `term` is a product of, and drops the conditions which
/// only kept those inside their tensors.
Term Writer::padFactor(const Term &term, Terms &conditions,
                       const Term &filler) const {
  bool isZero = filler == convert(0, filler->sort);
  if ((isZero && term.is(Op::Infix) && term->name == "*") ||
      (isZero && term.is(Op::Call) &&
       StringRef(term->name).contains("float"))) {
    Terms factors;
    for (const Term &factor : term->operands)
      factors.push_back(padFactor(factor, conditions, filler));
    return rebuild(term, factors);
  }
  if (!term.is(Op::Load))
    return term;
  size_t count = conditions.size();
  for (auto [subscript, size] :
       zip(term->operands, layouts.at(term->name).shape))
    for (const Term &bound :
         {makeAtMost(0, subscript), makeLess(subscript, size)})
      erase_if(conditions, [&](const Term &condition) {
        return ungroup(condition) == ungroup(bound);
      });
  return conditions.size() < count ? makeCall("pad", term->sort, {term, filler})
                                   : term;
}

/// `conditions` are the filters of the reductions around, of the same kind.
Term Writer::padReduction(const Term &reduction, Terms conditions) const {
  Terms operands = reduction->operands;
  Term &term = operands[3];
  StringRef combiner = reduction->name;
  append_range(conditions, getConjuncts(operands[4]));
  if (term.is(Op::Reduce) && term->name == combiner &&
      !combiner.starts_with("arg")) {
    term = padReduction(term, std::exchange(conditions, {}));
  } else {
    term = usePadding(term);
    if (combiner == "sum")
      term = padFactor(term, conditions, convert(0, term->sort));
    else if (term->sort == Sort::Float &&
             (combiner == "max" || combiner == "min"))
      term = padFactor(term, conditions,
                       makeReal(combiner == "max" ? -INFINITY : INFINITY));
  }
  operands[4] = makeAnd(conditions);
  return rebuild(reduction, operands);
}

Term Writer::usePadding(const Term &term) const {
  return rewrite(term, [&](const Term &part) -> Term {
    if (part.is(Op::Reduce))
      return padReduction(part, {});
    if (!part.is(Op::Select) || part[1].isFixed() == part[2].isFixed())
      return {};
    bool isFirst = part[2].isFixed();
    const Term &filler = part[isFirst ? 2 : 1];
    Terms conditions = getConjuncts(isFirst ? part[0] : makeNot(part[0]));
    Term padded =
        padFactor(usePadding(part[isFirst ? 1 : 2]), conditions, filler);
    return makeSelect(makeAnd(conditions), padded, filler);
  });
}

/// The same for reductions that differ only in the names of their indices.
static std::string getKey(const Term &reduction) {
  Substitution numbered;
  for (const Term &index : collect(reduction, Op::Index))
    numbered.emplace(
        index, makeIndex("#" + utostr(numbered.size()), getExtent(index)));
  return substitute(reduction, numbered).getText();
}

/// A repeated reduction's own parts count once.
void Writer::countUses(const Term &term) {
  if (!term.is(Op::Index) &&
      (!term.is(Op::Reduce) || ++uses[getKey(term)] == 1))
    for (const Term &operand : term->operands)
      countUses(operand);
}

/// `scope` has the indices around the reduction and its own, outermost first.
Term Writer::hoistInside(const Term &reduction, Terms scope) {
  scope.push_back(reduction[0]);
  Terms operands = reduction->operands;
  for (Term &operand : drop_begin(operands))
    operand = operand.is(Op::Reduce) && operand->name == reduction->name
                  ? hoistInside(operand, scope)
                  : hoist(operand, scope);
  return rebuild(reduction, operands);
}

/// Gives a statement of its own to each reduction that is repeated, or that
/// does not depend on all the indices in `scope`.
Term Writer::hoist(const Term &term, const Terms &scope) {
  return rewrite(term, [&](const Term &part) -> Term {
    if (!part.is(Op::Reduce))
      return {};
    Terms indices = collect(part, Op::Index), free = getFreeIndices(part);
    erase_if(indices,
             [&](const Term &index) { return !is_contained(free, index); });
    std::string key = getKey(part);
    if (!all_of(indices, getExtent) ||
        (indices.size() == scope.size() && uses[key] < 2))
      return hoistInside(part, scope);
    for (const Term &index : indices)
      key += "," + getExtent(index).getText();
    std::string &name = hoisted[key];
    if (name.empty()) {
      Term value = hoistInside(part, indices);
      name = takeName(part->name == "sum" ? "total" : part->name + "_value",
                      reserved);
      write({name, indices, value}, /*statesRanges=*/true);
    }
    return makeLoad(name, part->sort, indices);
  });
}

std::string Writer::takeName(std::string wish,
                             std::set<std::string> &taken) const {
  std::string name = wish = getUsableName(wish);
  for (int number = 2; !taken.insert(name).second; ++number)
    name = wish + itostr(number);
  return name;
}

void Writer::write(const Statement &statement, bool statesRanges) {
  Term target = makeLoad(statement.target, Sort::Float, statement.indices);
  std::set<std::string> taken = reserved;
  Substitution renaming;
  for (const Term &term : {target, statement.value})
    for (const Term &index : collect(term, Op::Index))
      if (!renaming.contains(index)) {
        auto found =
            outputs.names.find(StringRef(index->name).rtrim('\'').str());
        bool isNamed = found != outputs.names.end() && !found->second.empty();
        std::string wish = isNamed ? found->second : "i";
        for (char letter = 'j';
             !isNamed && taken.contains(wish) && letter <= 'z'; ++letter)
          wish = letter;
        renaming[index] = makeIndex(takeName(wish, taken), getExtent(index));
      }
  std::string line = substitute(target, renaming).getText() + " = ";

  line += ungroup(substitute(statement.value, renaming)).getText();
  Terms loads = collect(statement.value, Op::Load);
  for (const Term &index : statement.indices) {
    // The language takes a range from the dimensions that an index subscripts.
    Terms sizes;
    for (const Term &load : loads)
      if (layouts.contains(load->name))
        for (auto [subscript, size] :
             zip(load->operands, layouts.at(load->name).shape))
          if (subscript == index)
            sizes.push_back(ungroup(size));
    Term extent = ungroup(getExtent(index));
    if (statesRanges &&
        (sizes.empty() || count(sizes, extent) != std::ssize(sizes) ||
         line.find("pad(") != line.npos))
      line +=
          " for " + renaming.at(index).getText() + " in " + extent.getText();
  }
  lines.push_back(line);
  if (!layouts.contains(statement.target))
    for (const Term &index : statement.indices)
      layouts[statement.target].shape.push_back(getExtent(index));
}

/// A store rounds to its tensor's type anyway.
static Term dropFinalCast(const Term &value, ElementType type) {
  if (value.is(Op::Select))
    return makeSelect(value[0], dropFinalCast(value[1], type),
                      dropFinalCast(value[2], type));
  return value.is(Op::Call) && value->name == getName(type) ? value[0] : value;
}

std::vector<std::string> Writer::run(const Kernel &kernel) {
  std::vector<Statement> statements = outputs.statements, delayed;
  for (Statement &statement : statements) {
    ElementType type = find_if(kernel.parameters, [&](const Parameter &each) {
                         return each.name == statement.target;
                       })->type;
    statement.value =
        usePadding(unrollWindows(dropFinalCast(statement.value, type)));
    countUses(statement.value);
  }
  for (auto [at, statement] : enumerate(statements)) {
    statement.value = hoist(statement.value, statement.indices);
    // Every value is in terms of the tensors as they were at the launch.
    bool isReadLater = any_of(
        drop_begin(outputs.statements, at + 1), [&](const Statement &later) {
          return any_of(collect(later.value, Op::Load), [&](auto &load) {
            return load->name == statement.target;
          });
        });
    if (isReadLater) {
      std::string name = takeName("new_" + statement.target, reserved);
      delayed.push_back(
          {statement.target, statement.indices,
           makeLoad(name, statement.value->sort, statement.indices)});
      statement.target = name;
    }
    write(statement, /*statesRanges=*/isReadLater);
  }
  for (const Statement &statement : delayed)
    write(statement, /*statesRanges=*/false);
  return lines;
}

std::vector<std::string> writeStatements(const Outputs &outputs,
                                         const Layouts &layouts,
                                         const Kernel &kernel,
                                         std::set<std::string> reserved) {
  return Writer(outputs, layouts, std::move(reserved)).run(kernel);
}

} // namespace kgen::lift
