#include "FieldReader.h"

#include "TypeNames.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen::frontend;
using Kind = Json::Kind;

/// Limits the work that a file can ask for.
constexpr size_t mostChildren = 64;

void Field::refuse(const Twine &complaint) const {
  file->hasFailed = true;
  (void)file->source.error(
      near->text, (path.empty() ? "the file" : quote(path)) + " " + complaint);
}

bool Field::holds(Kind kind, StringRef what) const {
  if (json && json->kind != kind)
    refuse("must be " + what);
  else if (json && json->children.size() > mostChildren)
    refuse("may have at most " + Twine(mostChildren) + " entries");
  else
    return json;
  return false;
}

Field Field::getChild(const Json *child, const Twine &childPath) const {
  Field field = *this;
  field.json = child;
  field.near = child ? child : near;
  field.path = childPath.str();
  return field;
}

Field Field::operator[](StringRef key) const {
  return getChild(json && json->kind == Kind::Object ? json->find(key)
                                                     : nullptr,
                  path + (path.empty() ? "" : ".") + key);
}

static std::string hint(StringRef given, ArrayRef<StringRef> choices) {
  std::string nearest = suggest(given, choices);
  return nearest.empty() ? "; the choices are " + llvm::join(choices, ", ")
                         : nearest;
}

void Field::expectKeys(ArrayRef<StringRef> required,
                       ArrayRef<StringRef> optional) const {
  if (!holds(Kind::Object, "an object"))
    return;
  SmallVector<StringRef> known(required);
  llvm::append_range(known, optional);
  for (const Json &member : json->children)
    if (!llvm::is_contained(known, member.key))
      (*this)[member.key].refuse("is an unknown key" + hint(member.key, known));
  for (StringRef key : required)
    if (!json->find(key))
      (*this)[key].refuse("is missing");
}

std::vector<std::pair<StringRef, Field>> Field::getMembers() const {
  std::vector<std::pair<StringRef, Field>> members;
  if (holds(Kind::Object, "an object"))
    for (const Json &member : json->children)
      members.emplace_back(member.key, (*this)[member.key]);
  if (json && members.empty())
    refuse("is empty");
  return members;
}

std::vector<Field> Field::getElements() const {
  if (json && json->kind != Kind::List)
    return {*this};
  std::vector<Field> elements;
  if (holds(Kind::List, "a list"))
    for (auto [position, element] : llvm::enumerate(json->children))
      elements.push_back(
          getChild(&element, path + "[" + Twine(position) + "]"));
  if (json && elements.empty())
    refuse("is empty");
  return elements;
}

StringRef Field::getString() const {
  return holds(Kind::String, "a string") ? json->text : "";
}

bool Field::getBoolean() const {
  return holds(Kind::Boolean, "true or false") && json->text == "t";
}

int64_t Field::getInteger(int64_t least, int64_t most) const {
  if (json && json->integer >= least && json->integer <= most)
    return *json->integer;
  if (json)
    refuse("must be a whole number from " + Twine(least) + " to " +
           Twine(most));
  return least;
}

int64_t Field::getPowerOfTwo(int64_t most) const {
  int64_t value = json ? json->integer.value_or(0) : 1;
  if (value <= most && value > 0 && llvm::isPowerOf2_64(value))
    return value;
  refuse("must be a power of two from 1 to " + Twine(most));
  return 1;
}

size_t Field::getChoice(ArrayRef<StringRef> choices) const {
  StringRef given = getString();
  if (const auto *found = llvm::find(choices, given); found != choices.end())
    return found - choices.begin();
  if (json)
    refuse("cannot be " + quote(given) + hint(given, choices));
  return 0;
}

::kgen::ElementType Field::getElementType() const {
  if (auto type = parseElementType(getString()))
    return *type;
  // No proper name matches either, so this only reports the fault.
  return ::kgen::ElementType(getChoice(getElementTypeNames()));
}
