// Places, and what is read from and written to them.

#include "Executor.h"
#include "llvm/ADT/Twine.h"

using namespace llvm;

namespace kgen::lift {

using Kind = Node::Kind;

constexpr size_t mostNames = 512;

Term Executor::advance(const Term &pointer, const Term &steps,
                       const Type &type) {
  int64_t bytes =
      pointer.is(Op::Element) ? getByteSize(arrays.at(pointer->name).type) : 0;
  if (bytes == 0 || type.stepBytes % bytes != 0)
    return pointer.is(Op::Unknown)
               ? pointer
               : lose(Sort::Place, "a pointer cannot be followed");
  Term offset =
      pointer[0] + convert(steps, Sort::Integer) * (type.stepBytes / bytes);
  return rebuild(pointer, {fuseCoordinates(offset)});
}

Term Executor::locate(const Node &node) {
  if (node.kind == Kind::Variable) {
    if (arrays.contains(node.name))
      return Term({Op::Element, Sort::Place, node.name, {Term(0)}});
    auto found = now.state.variables.find(node.name);
    // A number that holds a place is a reference.
    if (found != now.state.variables.end() &&
        found->second->sort == Sort::Place &&
        (node.type.kind == Type::Kind::Number || node.type.isVector))
      return found->second;
    return Term({Op::Variable, Sort::Place, node.name});
  }
  if (node.kind == Kind::Subscript) {
    Term pointer = evaluate(node.children[0]);
    return advance(pointer, evaluate(node.children[1]),
                   {.stepBytes = node.type.bytes});
  }
  if (node.kind == Kind::Unary && node.name == "*")
    return evaluate(node.children[0]);
  if (node.kind == Kind::Cast && node.children[0].type.kind == node.type.kind &&
      node.children[0].type.element == node.type.element)
    return locate(node.children[0]);
  // A constant reference may be bound to any value.
  std::string temporary = "#" + std::to_string(++symbols);
  setVariable(temporary, evaluate(node));
  return Term({Op::Variable, Sort::Place, temporary});
}

/// A vector's last element is recorded too.
void Executor::record(const Term &place, const Type &type, bool isStore) {
  const Array &array = arrays.at(place->name);
  int64_t last = std::max<int64_t>(type.bytes / getByteSize(array.type) - 1, 0);
  for (int64_t offset :
       last ? std::vector<int64_t>{0, last} : std::vector{last})
    (array.kind == Array::Tensor ? now.accesses : now.localAccesses)
        .push_back(
            {place->name, place[0] + offset, now.state.path, repeats, isStore});
}

Term Executor::readArray(const std::string &name, const Term &subscript) {
  const Array &array = arrays.at(name);
  Sort sort = getSort(array.type);
  if (subscript.is(Op::Select))
    return makeSelect(subscript[0], readArray(name, subscript[1]),
                      readArray(name, subscript[2]));
  Term unwritten({Op::Load,
                  sort,
                  name,
                  {subscript},
                  array.type == ElementType::UInt8 ? UINT8_MAX : 0});
  if (array.kind == Array::Zeroed)
    unwritten = convert(0, sort);
  else if (array.kind == Array::Local)
    unwritten = makeUnknown(sort, "'" + getSpelling(name) +
                                      "' may be read before it is set");
  if (Term value = now.state.read(name, subscript, unwritten))
    return value;
  return lose(sort, "it cannot be told which of its writes to '" +
                        getSpelling(name) + "' a thread reads back");
}

Term Executor::load(const Term &place, const Type &type) {
  if (place.is(Op::Variable) && now.state.variables.contains(place->name))
    return now.state.variables.at(place->name);
  if (type.kind == Type::Kind::Array)
    return place;
  Sort sort = getSort(type);
  if (place.is(Op::Select) && type.kind == Type::Kind::Number)
    return branch(
        place[0], [&] { return load(place[1], type); },
        [&] { return load(place[2], type); });
  if (!place.is(Op::Element))
    return lose(sort, "a pointer cannot be followed");
  record(place, type, /*isStore=*/false);
  const Array &array = arrays.at(place->name);
  if (array.kind == Array::Shared)
    return lose(sort, "it reads shared memory");
  if (type.kind != Type::Kind::Number || type.element != array.type)
    return lose(sort,
                "it reads '" + getSpelling(place->name) + "' as another type");
  return readArray(place->name, place[0]);
}

void Executor::setVariable(const std::string &name, const Term &value) {
  now.state.variables[name] = value;
  if (value->sort == Sort::Integer && now.names.size() < mostNames &&
      contains(value, Op::Index))
    now.names.emplace_back(getSpelling(name), value);
}

Term Executor::makeTemporary(const Type &type) {
  std::string name = "#" + std::to_string(++symbols);
  arrays[name] = {*type.element, Array::Zeroed};
  return Term({Op::Element, Sort::Place, name, {Term(0)}});
}

void Executor::copyLanes(const Term &to, const Term &from, const Type &type) {
  Type lane{Type::Kind::Number, type.element, type.stepBytes};
  for (int64_t at = 0; at < type.bytes / type.stepBytes; ++at)
    store(advance(to, at, type), load(advance(from, at, type), lane), lane);
}

void Executor::store(const Term &place, const Term &value, const Type &type) {
  if (type.isVector)
    return copyLanes(load(place, type), value, type);
  if (place.is(Op::Variable))
    return setVariable(place->name, value);
  if (!place.is(Op::Element))
    return obstruct("it writes through a pointer that cannot be followed");
  record(place, type, /*isStore=*/true);
  const Array &array = arrays.at(place->name);
  if (array.kind == Array::Shared)
    return obstruct("it writes to shared memory");
  if (type.kind != Type::Kind::Number || type.element != array.type)
    return obstruct("it writes '" + getSpelling(place->name) +
                    "' as another type");
  now.state.write({place->name, place[0], value, makeBool(true)});
}

} // namespace kgen::lift
