// C++'s operators and conversions on terms. Signed integers of 32 bits or more,
// and indices, are taken not to overflow.

#include "../Algebra/Bounds.h"
#include "Executor.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen::lift {

using Kind = Node::Kind;

constexpr int64_t largestBlock = 1024;

/// The rounding or wrapping that a value of a narrow type has been through.
static Term narrow(const Term &value, const Type &type) {
  if (type.kind != Type::Kind::Number || type.bytes > 2 ||
      value->sort == Sort::Bool || value.getInteger() == 0 ||
      (value.is(Op::Real) && (value->real == 0 || value->real == 1)))
    return value;
  return makeCall(getName(*type.element), value->sort, {value});
}

/// An unsigned value is kept right only in its low bits, so it is masked where
/// the others matter. A 32-bit index that is not hashed needs no mask.
static Term readUnsigned(const Term &value, const Type &type) {
  if (!type.isUnsigned || type.bytes > 4 || value->sort != Sort::Integer)
    return value;
  constexpr uint64_t largestStride = 1 << 20;
  bool mayWrap = type.bytes < 4;
  walk(value, [&](const Term &part) {
    mayWrap |=
        (part.is(Op::Load) && part->integer == 0) || part.is(Op::Infix) ||
        (part.is(Op::Product) && AbsoluteValue(part->integer) > largestStride);
  });
  return mayWrap ? makeInfix("&", Sort::Integer,
                             {value, Term((int64_t(1) << 8 * type.bytes) - 1)})
                 : value;
}

Term Executor::cast(const Term &value, const Type &from, const Type &to) {
  Sort sort = getSort(to);
  if (to.kind == Type::Kind::Other ||
      (sort == Sort::Place && value->sort == sort))
    return value;
  // The caller passes every tensor.
  if (sort == Sort::Bool && value.is(Op::Element))
    return makeBool(true);
  if (sort == Sort::Place && value.getInteger() == 0)
    return Term({Op::Variable, Sort::Place, "nullptr"});
  if (sort == Sort::Place || value->sort == Sort::Place)
    return lose(sort, "it converts a pointer");
  bool widens = sort == Sort::Float || (from.bytes == 2 && to.bytes > 2);
  Term converted = convert(widens ? readUnsigned(value, from) : value, sort);
  return from.element == to.element ? converted : narrow(converted, to);
}

Term Executor::evaluateAs(const Node &node, Sort sort) {
  Term value = evaluate(node);
  if (value->sort == sort)
    return value;
  if (value->sort == Sort::Place || sort == Sort::Place)
    return lose(sort, "it converts a pointer");
  return convert(value, sort);
}

/// Replaces `blockIdx * blockDim + threadIdx` by one index, also where a
/// constant stands for the block's size.
Term Executor::fuseCoordinates(Term value) {
  for (Dimension &each : now.dimensions) {
    Term scale = getCoefficient(value, each.thread);
    Term size = divideExactly(getCoefficient(value, each.block), scale);
    if (!size)
      continue;
    if (size != each.threads) {
      if (size.getInteger() < 2 || size->integer > largestBlock ||
          (each.assumedThreads && each.assumedThreads != size))
        continue;
      each.assumedThreads = size;
    }
    value = value + scale * (each.global - each.block * size - each.thread);
  }
  // A grid that is only numbered through might as well have one row.
  const auto &[x, y, z] = now.dimensions;
  if (Term scale = getCoefficient(value, x.block);
      scale != Term(0) && getCoefficient(value, y.block) == scale * x.blocks)
    value = substitute(value, {{y.block, 0}});
  return value;
}

/// C's division rounds toward zero, and the language's floors.
Term Executor::divide(StringRef name, const Term &lhs, const Term &rhs) const {
  auto byPositive = [&](const Term &divisor, bool isFlipped) {
    auto floored = [&](const Term &dividend) {
      if (name == "%")
        return makeRemainder(dividend, divisor);
      return makeQuotient(dividend, divisor) * (isFlipped ? -1 : 1);
    };
    Term isPositive = assume(makeAtMost(0, lhs), now.state.path);
    if (isPositive.isTrue() || (lhs.isFixed() && !lhs.is(Op::Integer)))
      return floored(lhs);
    return makeSelect(isPositive, floored(lhs), -floored(-lhs));
  };
  if (rhs.isFixed() && !rhs.is(Op::Integer))
    return byPositive(rhs, false);
  return makeSelect(makeAtMost(0, rhs), byPositive(rhs, false),
                    byPositive(-rhs, true));
}

static Term compare(StringRef name, const Term &lhs, const Term &rhs) {
  if (name == "<" || name == ">")
    return name == "<" ? makeLess(lhs, rhs) : makeLess(rhs, lhs);
  if (name == "<=" || name == ">=")
    return name == "<=" ? makeAtMost(lhs, rhs) : makeAtMost(rhs, lhs);
  if (name == "==" || name == "!=")
    return name == "==" ? makeEqual(lhs, rhs) : makeNot(makeEqual(lhs, rhs));
  return {};
}

Term Executor::apply(StringRef name, Term lhs, Term rhs, const Type &pointer) {
  bool isLeftPlace = lhs->sort == Sort::Place;
  if (isLeftPlace != (rhs->sort == Sort::Place))
    return advance(isLeftPlace ? lhs : rhs,
                   convert(isLeftPlace ? rhs : lhs, Sort::Integer) *
                       (name == "-" ? -1 : 1),
                   pointer);
  if (isLeftPlace) {
    if (lhs.is(Op::Element) && rhs.getText() == "nullptr")
      return makeBool(name == "!=");
    if (!lhs.is(Op::Element) || !rhs.is(Op::Element) || lhs->name != rhs->name)
      return lose(name == "-" ? Sort::Integer : Sort::Bool,
                  "it compares pointers");
    return apply(name, lhs[0], rhs[0], pointer);
  }

  Sort sort = std::max({lhs->sort, rhs->sort, Sort::Integer});
  lhs = convert(lhs, sort), rhs = convert(rhs, sort);
  if (Term comparison = compare(name, lhs, rhs))
    return comparison;
  if (name == "+")
    return sort == Sort::Integer ? fuseCoordinates(lhs + rhs) : lhs + rhs;
  if (name == "-" || name == "*")
    return name == "-" ? lhs - rhs : lhs * rhs;
  if (sort == Sort::Integer && (name == "/" || name == "%"))
    return divide(name, lhs, rhs);
  if (name == "/" && lhs == makeReal(1) && rhs.is(Op::Call) &&
      rhs->name == "sqrt")
    return makeCall("rsqrt", sort, rhs->operands);
  return makeInfix(name, sort, {lhs, rhs});
}

static bool needsHighBits(StringRef name) {
  return is_contained({">>", "/", "%"}, name);
}

Term Executor::update(const Node &target, StringRef name, const Term &operand,
                      bool givesOld) {
  Term place = locate(target), old = load(place, target.type);
  Term lhs = needsHighBits(name) ? readUnsigned(old, target.type) : old;
  Term value = cast(apply(name, lhs, operand, target.type), {}, target.type);
  store(place, value, target.type);
  return givesOld ? old : value;
}

Term Executor::evaluateUnary(const Node &node) {
  StringRef name = node.name;
  const Node &operand = node.children.front();
  if (name == "*")
    return load(locate(node), node.type);
  if (name == "&")
    return locate(operand);
  if (name.ends_with("++") || name.ends_with("--"))
    return update(operand, name.take_back(), 1, name.starts_with("x"));
  if (name == "!")
    return makeNot(evaluateAs(operand, Sort::Bool));
  Term value = evaluate(operand);
  if (name == "-" || name == "~")
    return name == "-" ? -value : -value - 1;
  return value;
}

Term Executor::evaluateBinary(const Node &node) {
  StringRef name = node.name;
  const Node &left = node.children[0], &right = node.children[1];
  if (name == "&&" || name == "||") {
    auto rest = [&] { return evaluateAs(right, Sort::Bool); };
    auto settled = [&] { return makeBool(name == "||"); };
    Term first = evaluateAs(left, Sort::Bool);
    return name == "&&" ? branch(first, rest, settled)
                        : branch(first, settled, rest);
  }
  if (name == "=") {
    Term value = evaluateAs(right, getSort(left.type));
    store(locate(left), value, left.type);
    return value;
  }
  if (name.ends_with("=") && !is_contained({"==", "!=", "<=", ">="}, name))
    return update(left, name.drop_back(), evaluate(right), /*givesOld=*/false);
  Term lhs = evaluate(left), rhs = evaluate(right);
  auto isData = [](const Term &side) {
    return side.isFixed() || contains(side, Op::Load);
  };
  if (needsHighBits(name) || (is_contained({"<", "<=", ">", ">="}, name) &&
                              isData(lhs) && isData(rhs)))
    lhs = readUnsigned(lhs, left.type), rhs = readUnsigned(rhs, right.type);
  // As an unsigned number, a negative index is larger than any size.
  if (left.type.isUnsigned && is_contained({"<", ">="}, name) &&
      contains(lhs, Op::Index) && !contains(lhs, Op::Load)) {
    Term isInside = makeAnd(
        {assume(makeAtMost(0, lhs), now.state.path), makeLess(lhs, rhs)});
    return name == "<" ? isInside : makeNot(isInside);
  }
  return name == "," ? rhs
                     : narrow(apply(name, lhs, rhs, node.type), node.type);
}

/// The language's name for one of the compiler's built-in functions, or none.
static StringRef findFunction(StringRef name) {
  if (!name.consume_front("__builtin_"))
    return "";
  for (StringRef wide : {name, name.drop_back(name.ends_with("f"))}) {
    if (is_contained({"exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt",
                      "sin", "cos", "tan", "atan2", "tanh", "erf", "floor",
                      "ceil", "trunc", "isnan", "isinf", "pow"},
                     wide))
      return wide;
    if (is_contained({"fabs", "fmin", "fmax"}, wide))
      return wide.drop_front();
    if (wide == "rint")
      return "round";
  }
  return "";
}

Term Executor::evaluateCall(const Node &node) {
  if (auto found = parsed.unit.functions.find(node.name);
      found != parsed.unit.functions.end())
    return callFunction(node, found->second);
  Terms arguments;
  for (const Node &argument : node.children) {
    arguments.push_back(evaluate(argument));
    if (arguments.back().is(Op::Element))
      record(arguments.back(), {}, /*isStore=*/true);
  }
  Sort sort = getSort(node.type);
  StringRef name = findFunction(node.name);
  if (name == "pow")
    return makeInfix("**", sort, arguments);
  if (name.starts_with("is"))
    return convert(makeCall(name, Sort::Bool, arguments), sort);
  if (!name.empty())
    return makeCall(name, sort, arguments);
  name = node.name;
  name.consume_front("__builtin_");
  obstruct("it calls " + name);
  return makeUnknown(sort, "it calls " + name);
}

Term Executor::evaluateBuiltin(StringRef name) {
  const Dimension &dimension = now.dimensions[name.back() - 'x'];
  return StringSwitch<Term>(name.drop_back(2))
      .Case("threadIdx", dimension.thread)
      .Case("blockIdx", dimension.block)
      .Case("blockDim", dimension.threads)
      .Default(dimension.blocks);
}

Term Executor::evaluateBare(const Node &node) {
  Sort sort = getSort(node.type);
  auto evaluateChild = [&](size_t at) {
    return evaluateAs(node.children[at], sort);
  };
  switch (node.kind) {
  case Kind::Constant:
    if (sort == Sort::Float)
      return makeReal(node.real);
    return sort == Sort::Bool ? makeBool(node.integer) : Term(node.integer);
  case Kind::Variable:
  case Kind::Subscript:
    return load(locate(node), node.type);
  case Kind::Builtin:
    return evaluateBuiltin(node.name);
  case Kind::Unary:
    return evaluateUnary(node);
  case Kind::Binary:
    return evaluateBinary(node);
  case Kind::Cast:
    return cast(evaluate(node.children[0]), node.children[0].type, node.type);
  case Kind::Call:
    return evaluateCall(node);
  case Kind::If:
    return branch(
        evaluateAs(node.children[0], Sort::Bool),
        [&] { return evaluateChild(1); }, [&] { return evaluateChild(2); });
  default:
    if (node.kind == Kind::List && node.type.isVector) {
      Term vector = makeTemporary(node.type);
      fillArray(vector->name, 0, node);
      return vector;
    }
    if (node.kind == Kind::List && sort != Sort::Place)
      return node.children.empty() ? convert(0, sort) : evaluateChild(0);
    std::string reason = node.name.empty() ? "it uses a struct" : node.name;
    obstruct(reason);
    for (const Node &child : node.children)
      execute(child);
    now.state.isLive = true;
    return makeUnknown(sort, reason);
  }
}

Term Executor::evaluate(const Node &node) {
  if (!node.place.empty())
    place = node.place;
  return evaluateBare(node);
}

} // namespace kgen::lift
