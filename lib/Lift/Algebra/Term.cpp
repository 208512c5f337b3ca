#include "Term.h"

#include "Printer.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

/// Bounds every walk, since a term has no more parts than characters.
constexpr size_t mostCharacters = 30000;

struct Term::Node : Parts {
  std::string text;
  bool isFixed;
};

static bool isFixed(const Term::Parts &parts) {
  using enum Op;
  return !is_contained({Index, Load, Reduce, Carried, Unknown}, parts.op) &&
         all_of(parts.operands, [](const Term &t) { return t.isFixed(); });
}

Term::Term(Parts parts) {
  std::string text = print(parts);
  if (text.size() > mostCharacters) {
    parts = {Op::Unknown, parts.sort, "an expression grows too long"};
    text = print(parts);
  }
  bool fixed = lift::isFixed(parts);
  node = std::make_shared<Node>(Node{std::move(parts), std::move(text), fixed});
}

Term::Term(int64_t value)
    : Term(Parts{.op = Op::Integer, .sort = Sort::Integer, .integer = value}) {}

const Term::Parts *Term::operator->() const { return node.get(); }

const Term &Term::operator[](size_t operand) const {
  return node->operands[operand];
}

const std::string &Term::getText() const { return node->text; }

bool Term::isFixed() const { return node->isFixed; }

std::optional<int64_t> Term::getInteger() const {
  return is(Op::Integer) ? std::optional(node->integer) : std::nullopt;
}

bool Term::operator==(const Term &other) const {
  return node == other.node ||
         (node && other.node && node->text == other.node->text);
}

bool Term::operator<(const Term &other) const {
  return node->text < other.node->text;
}

Term makeBool(bool value) {
  return Term({.op = Op::Integer, .sort = Sort::Bool, .integer = value});
}

Term makeReal(double value) {
  return Term({.op = Op::Real, .sort = Sort::Float, .real = value});
}

Term makeParameter(StringRef name, Sort sort) {
  return Term({Op::Parameter, sort, name.str()});
}

Term makeIndex(StringRef name, const Term &extent) {
  return Term(
      {Op::Index, Sort::Integer, name.str(), extent ? Terms{extent} : Terms()});
}

Term getExtent(const Term &index) {
  return index->operands.empty() ? Term() : index[0];
}

void walk(const Term &term, function_ref<void(const Term &)> visit) {
  if (!term.is(Op::Index))
    for (const Term &operand : term->operands)
      walk(operand, visit);
  visit(term);
}

Terms collect(const Term &term, Op op) {
  Terms found;
  walk(term, [&](const Term &part) {
    if (part.is(op) && !is_contained(found, part))
      found.push_back(part);
  });
  return found;
}

bool contains(const Term &term, const Term &part) {
  bool found = false;
  walk(term, [&](const Term &each) { found = found || each == part; });
  return found;
}

bool contains(const Term &term, Op op) { return !collect(term, op).empty(); }

Terms getFreeIndices(const Term &term) {
  if (term.is(Op::Index))
    return {term};
  Terms found;
  for (const Term &operand : term->operands)
    for (const Term &index : getFreeIndices(operand))
      if (!is_contained(found, index))
        found.push_back(index);
  if (term.is(Op::Reduce))
    erase(found, term[0]);
  return found;
}

} // namespace kgen::lift
