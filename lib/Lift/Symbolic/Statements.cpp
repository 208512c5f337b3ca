// Control flow: both sides of a branch run, and their states are merged.

#include "Executor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace kgen::lift {

using Kind = Node::Kind;

constexpr int64_t mostNodesRun = 20000, deepestCall = 32;
/// No C++ variable has this name.
constexpr StringLiteral resultName = "#result";

Dimension::Dimension(char letter)
    : thread(makeIndex(std::string("threadIdx.") + letter)),
      block(makeIndex(std::string("blockIdx.") + letter)),
      global(makeIndex(std::string("global.") + letter)),
      threads(makeParameter(std::string("blockDim_") + letter)),
      blocks(makeParameter(std::string("gridDim_") + letter)) {}

Sort getSort(ElementType type) {
  if (type == ElementType::Bool)
    return Sort::Bool;
  return isFloat(type) ? Sort::Float : Sort::Integer;
}

Sort getSort(const Type &type) {
  return type.kind == Type::Kind::Number ? getSort(*type.element) : Sort::Place;
}

void Executor::obstruct(const Twine &reason) {
  now.obstacles.push_back((place + ": " + reason).str());
}

Term Executor::makeUnknown(Sort sort, const Twine &reason) {
  return Term(
      {Op::Unknown, sort, (place + ": " + reason).str(), {}, ++symbols});
}

/// Unlike an obstacle, a lost value matters only if it reaches an output.
Term Executor::lose(Sort sort, const Twine &reason) {
  ++now.losses;
  return makeUnknown(sort, reason);
}

Term Executor::branch(const Term &condition, function_ref<Term()> yes,
                      function_ref<Term()> no) {
  Term known = assume(condition, now.state.path);
  if (known.is(Op::Integer))
    return known.isTrue() ? yes() : no();
  State other = now.state;
  now.state.restrict(known);
  Term first = yes();
  std::swap(now.state, other);
  now.state.restrict(makeNot(known));
  Term second = no();
  now.state = merge(std::move(other), std::move(now.state));
  return first && second ? makeSelect(known, first, second) : Term();
}

void Executor::leave(std::vector<State> &exits) {
  exits.push_back(now.state);
  now.state.isLive = false;
}

void Executor::rejoin(std::vector<State> &exits) {
  for (State &exit : reverse(exits))
    now.state = merge(std::move(exit), std::move(now.state));
  exits.clear();
}

void Executor::fillArray(const std::string &array, int64_t offset,
                         const Node &list) {
  ElementType type = arrays.at(array).type;
  for (const Node &item : list.children) {
    if (item.kind == Kind::List)
      fillArray(array, offset, item);
    else
      now.state.cells.push_back(
          {array, offset, evaluateAs(item, getSort(type)), makeBool(true)});
    offset += item.type.bytes / getByteSize(type);
  }
}

void Executor::declare(const Node &node) {
  const Type &type = node.type;
  const Node *value = node.children.empty() ? nullptr : &node.children.front();
  if (type.kind == Type::Kind::Reference && value)
    return setVariable(node.name, locate(*value));
  if ((type.kind != Type::Kind::Array && !node.isShared) || !type.element)
    return setVariable(
        node.name, value ? evaluateAs(*value, getSort(type))
                         : makeUnknown(getSort(type),
                                       "'" + getSpelling(node.name) +
                                           "' may be read before it is set"));

  arrays[node.name] = {*type.element, node.isShared ? Array::Shared
                                      : value       ? Array::Zeroed
                                                    : Array::Local};
  if (type.bytes > 0)
    now.arraySizes[node.name] = type.bytes / getByteSize(*type.element);
  else
    now.dynamicElementBytes = getByteSize(*type.element);
  if (value && type.isVector)
    copyLanes(locate({Kind::Variable, node.name}), evaluate(*value), type);
  else if (value && value->kind == Kind::List)
    fillArray(node.name, 0, *value);
}

/// Forgets a statement's declarations at the end of their scope.
static void undeclare(const Node &node, State &state) {
  if (node.kind == Kind::Declaration) {
    state.variables.erase(node.name);
    erase_if(state.cells, [&](auto &cell) { return cell.array == node.name; });
  } else if (node.kind == Kind::Sequence) {
    for (const Node &child : node.children)
      undeclare(child, state);
  }
}

void Executor::executeBlock(const Node &node) {
  for (const Node &child : node.children)
    execute(child);
  if (node.kind == Kind::Block)
    for (const Node &child : node.children)
      undeclare(child, now.state);
}

Term Executor::callFunction(const Node &node, const Function &function) {
  SaveAndRestore depth(callDepth, callDepth + 1);
  if (callDepth > deepestCall)
    return lose(getSort(node.type), "its calls nest too deeply");
  Terms arguments;
  for (auto [parameter, argument] : zip(function.parameters, node.children))
    arguments.push_back(parameter.type.kind == Type::Kind::Reference
                            ? locate(argument)
                            : evaluateAs(argument, getSort(parameter.type)));
  for (auto [parameter, argument] : zip(function.parameters, arguments))
    now.state.variables[parameter.name] = argument;

  Terms path = now.state.path;
  SaveAndRestore outer(now.returned, {});
  execute(function.body);
  rejoin(now.returned);
  now.state.path = path;
  for (const Node &parameter : function.parameters)
    undeclare(parameter, now.state);
  auto result = now.state.variables.extract(resultName.str());
  return result ? result.mapped()
                : makeUnknown(getSort(node.type), "a function gives no value");
}

void Executor::execute(const Node &node) {
  if (!now.state.isLive)
    return;
  if (!node.place.empty())
    place = node.place;
  if (++nodesRun > mostNodesRun)
    return obstruct("the kernel is too long");
  switch (node.kind) {
  case Kind::Block:
  case Kind::Sequence:
    return executeBlock(node);
  case Kind::Declaration:
    return declare(node);
  case Kind::If: {
    auto run = [&](size_t child) {
      return execute(node.children[child]), Term();
    };
    branch(
        evaluateAs(node.children[0], Sort::Bool), [&] { return run(1); },
        [&] { return run(2); });
    return;
  }
  case Kind::Loop:
    return executeLoop(node);
  case Kind::Return:
    if (!node.children.empty()) {
      Term value = evaluate(node.children.front());
      if (const Type &type = node.children.front().type; type.isVector) {
        Term local = std::exchange(value, makeTemporary(type));
        copyLanes(value, local, type);
      }
      now.state.variables[resultName.str()] = value;
    }
    return leave(now.returned);
  case Kind::Break:
    return leave(now.broken);
  case Kind::Continue:
    return leave(now.continued);
  default:
    evaluate(node);
  }
}

Trace Executor::run() {
  const Function &kernel = parsed.unit.kernel;
  for (auto [node, parameter] :
       zip_equal(kernel.parameters, parsed.kernel.parameters)) {
    if (!parameter.symbol.empty())
      now.arraySizes[parameter.name] =
          node.type.bytes / getByteSize(parameter.type);
    if (parameter.isPointer)
      arrays[parameter.name] = {parameter.type, Array::Tensor};
    now.state.variables[node.name] =
        parameter.isPointer
            ? Term({Op::Element, Sort::Place, parameter.name, {Term(0)}})
            : makeParameter(parameter.name, getSort(parameter.type));
  }
  for (const Node &global : parsed.unit.globals)
    execute(global);
  execute(kernel.body);
  rejoin(now.returned);
  for (const Cell &cell : now.state.cells)
    if (arrays.at(cell.array).kind == Array::Tensor)
      now.cells.push_back(cell);
  return now;
}

Trace trace(const ParsedKernel &parsed) { return Executor(parsed).run(); }

} // namespace kgen::lift
