#include "Definition.h"

#include "Json.h"
#include "Lexer.h"
#include "Limits.h"
#include "Parser.h"
#include "TypeNames.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen::frontend;
using Kind = Json::Kind;

namespace {

class DefinitionReader {
public:
  DefinitionReader(SourceFile &source, ExprArena &arena)
      : source(source), arena(arena) {}

  FailureOr<Definition> read(const Json &root);

private:
  LogicalResult expect(const Json &json, Kind kind, const Twine &what);
  LogicalResult expectStrings(const Json &json);
  LogicalResult checkKeys(const Json &object, ArrayRef<StringRef> required,
                          ArrayRef<StringRef> optional);
  LogicalResult checkDeclarations(const Json &object);
  LogicalResult checkMetadata(const Json &root);
  LogicalResult readName(const Json &name);
  const Expr *readSize(const Json &size, const Twine &subject);
  LogicalResult readAxes(const Json &axes);
  LogicalResult readDynamic(const Json &names);
  LogicalResult readShape(const Json &shape, TensorDeclaration &tensor);
  LogicalResult readTensor(const Json &json, TensorDeclaration &tensor);
  LogicalResult readTensors(const Json &object,
                            std::vector<TensorDeclaration> &tensors);
  LogicalResult readCompute(const Json &compute);

  SourceFile &source;
  ExprArena &arena;
  Definition definition;
};

} // namespace

LogicalResult DefinitionReader::expect(const Json &json, Kind kind,
                                       const Twine &what) {
  if (json.kind == kind)
    return success();
  return source.error(json.text,
                      "expected " + what +
                          (json.key.empty() ? "" : " for " + quote(json.key)));
}

LogicalResult DefinitionReader::expectStrings(const Json &json) {
  if (failed(expect(json, Kind::List, "a list of strings")))
    return failure();
  return success(llvm::all_of(json.children, [&](const Json &element) {
    return succeeded(
        expect(element, Kind::String, "a string in " + quote(json.key)));
  }));
}

LogicalResult DefinitionReader::checkKeys(const Json &object,
                                          ArrayRef<StringRef> required,
                                          ArrayRef<StringRef> optional) {
  SmallVector<StringRef> known(required);
  llvm::append_range(known, optional);
  for (const Json &member : object.children) {
    if (llvm::is_contained(known, member.key))
      continue;
    std::string hint = suggest(member.key, known);
    return source.error(member.key,
                        "unknown key " + quote(member.key) +
                            (hint.empty()
                                 ? "; the keys are " + llvm::join(known, ", ")
                                 : hint));
  }
  for (StringRef key : required)
    if (!object.find(key))
      return source.error(
          object.text,
          (object.key.empty() ? "the definition" : quote(object.key)) +
              " lacks the key " + quote(key));
  return success();
}

/// Checks an object whose keys are names of the user's choice.
LogicalResult DefinitionReader::checkDeclarations(const Json &object) {
  if (failed(expect(object, Kind::Object, "an object")))
    return failure();
  if (object.children.size() > kMaxDeclarations)
    return source.tooMany(object.key, object.key, kMaxDeclarations);
  for (const Json &member : object.children) {
    if (member.key.size() > kMaxTokenLength)
      return source.tooMany(member.key, "characters in a name",
                            kMaxTokenLength);
    if (!isName(member.key))
      return source.error(member.key,
                          quote(member.key) +
                              " is not a name: use ASCII letters, digits and "
                              "'_', with no digit first, and no keyword");
  }
  return success();
}

LogicalResult DefinitionReader::checkMetadata(const Json &root) {
  for (StringRef key : {"description", "op_type"})
    if (const Json *text = root.find(key))
      if (failed(expect(*text, Kind::String, "a string")))
        return failure();
  const Json *version = root.find("version");
  if (version && version->integer != 1)
    return source.error(version->text,
                        "unknown 'version'; the only one is the number 1");
  const Json *tags = root.find("tags");
  return tags ? expectStrings(*tags) : success();
}

LogicalResult DefinitionReader::readName(const Json &name) {
  if (failed(expect(name, Kind::String, "a string")))
    return failure();
  if (name.text.size() > kMaxTokenLength)
    return source.tooMany(name.text, "characters in a name", kMaxTokenLength);
  auto isControl = [](char c) { return llvm::isASCII(c) && !llvm::isPrint(c); };
  if (name.text.empty() || llvm::any_of(name.text, isControl))
    return source.error(name.text, "'name' must be one line of text");
  definition.name = name.text;
  return success();
}

const Expr *DefinitionReader::readSize(const Json &size, const Twine &subject) {
  if (size.kind == Kind::String)
    return parseExpression(size.text, source, arena);
  if (size.integer >= 0)
    return &arena.emplace_back(Expr{.kind = Expr::Kind::Integer,
                                    .token = size.text,
                                    .integer = *size.integer});
  (void)source.error(size.text,
                     subject + (size.integer
                                    ? " is negative"
                                    : " must be a whole number that fits in 64 "
                                      "bits, or an expression in a string"));
  return nullptr;
}

LogicalResult DefinitionReader::readAxes(const Json &axes) {
  if (failed(checkDeclarations(axes)))
    return failure();
  for (const Json &axis : axes.children) {
    const Expr *size = readSize(axis, "axis " + quote(axis.key));
    if (!size)
      return failure();
    definition.axes.push_back({axis.key, size});
  }
  return success();
}

LogicalResult DefinitionReader::readDynamic(const Json &names) {
  if (failed(expectStrings(names)))
    return failure();
  auto axes = llvm::map_to_vector(
      definition.axes, [](const AxisDeclaration &axis) { return axis.name; });
  for (const Json &name : names.children) {
    size_t position = llvm::find(axes, name.text) - axes.begin();
    if (position == axes.size())
      return source.error(name.text, "unknown axis " + quote(name.text) +
                                         suggest(name.text, axes));
    if (definition.axes[position].isDerived())
      return source.error(name.text,
                          "axis " + quote(name.text) +
                              " is derived; list the axes that it follows");
    definition.axes[position].isDynamic = true;
  }
  return success();
}

LogicalResult DefinitionReader::readShape(const Json &shape,
                                          TensorDeclaration &tensor) {
  tensor.isScalar = shape.kind == Kind::Null;
  if (!tensor.isScalar && failed(expect(shape, Kind::List, "a list or null")))
    return failure();
  if (shape.children.size() > kMaxRank)
    return source.tooMany(shape.text, "dimensions", kMaxRank);
  for (const Json &size : shape.children)
    if (!tensor.shape.emplace_back(
            readSize(size, "a size of " + quote(tensor.name))))
      return failure();
  return success();
}

LogicalResult DefinitionReader::readTensor(const Json &json,
                                           TensorDeclaration &tensor) {
  if (failed(
          expect(json, Kind::Object, "an object with 'shape' and 'dtype'")) ||
      failed(checkKeys(json, {"shape", "dtype"}, {"description"})) ||
      failed(checkMetadata(json)))
    return failure();
  const Json &dtype = *json.find("dtype");
  if (failed(expect(dtype, Kind::String, "a string")))
    return failure();
  std::optional<::kgen::ElementType> type = parseElementType(dtype.text);
  if (!type) {
    SmallVector<StringRef> names = getElementTypeNames();
    std::string hint = suggest(dtype.text, names);
    return source.error(dtype.text,
                        "unknown type " + quote(dtype.text) +
                            (hint.empty()
                                 ? "; the types are " + llvm::join(names, ", ")
                                 : hint));
  }
  tensor = {json.key, *type};
  return readShape(*json.find("shape"), tensor);
}

LogicalResult
DefinitionReader::readTensors(const Json &object,
                              std::vector<TensorDeclaration> &tensors) {
  if (failed(checkDeclarations(object)))
    return failure();
  for (const Json &member : object.children)
    if (failed(readTensor(member, tensors.emplace_back())))
      return failure();
  return success();
}

LogicalResult DefinitionReader::readCompute(const Json &compute) {
  bool isOneString = compute.kind == Kind::String;
  if (!isOneString && failed(expectStrings(compute)))
    return failure();
  for (const Json &text :
       isOneString ? ArrayRef(compute) : ArrayRef(compute.children))
    if (failed(
            parseStatements(text.text, source, arena, definition.statements)))
      return failure();
  return success();
}

FailureOr<Definition> DefinitionReader::read(const Json &root) {
  if (failed(expect(root, Kind::Object, "a JSON object")) ||
      failed(checkKeys(
          root, {"name", "inputs", "outputs", "compute"},
          {"axes", "description", "dynamic", "op_type", "tags", "version"})))
    return failure();
  const Json *axes = root.find("axes"), *dynamic = root.find("dynamic");
  const Json &outputs = *root.find("outputs");
  if (failed(checkMetadata(root)) || failed(readName(*root.find("name"))) ||
      (axes && failed(readAxes(*axes))) ||
      (dynamic && failed(readDynamic(*dynamic))) ||
      failed(readTensors(*root.find("inputs"), definition.inputs)) ||
      failed(readTensors(outputs, definition.outputs)) ||
      failed(readCompute(*root.find("compute"))))
    return failure();
  if (definition.outputs.empty())
    return source.error(outputs.key, "'outputs' is empty");
  return std::move(definition);
}

FailureOr<Definition> mlir::kgen::frontend::readDefinition(SourceFile &source,
                                                           ExprArena &arena) {
  FailureOr<Json> root = parseJson(source);
  if (failed(root))
    return failure();
  return DefinitionReader(source, arena).read(*root);
}
