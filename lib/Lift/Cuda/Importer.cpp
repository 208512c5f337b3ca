#include "Importer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen::lift {

using Kind = Node::Kind;

namespace {
class Importer {
public:
  explicit Importer(const Clang &clang) : clang(clang) {}

  Function importFunction(CXCursor function);

  Unit unit;

private:
  Type importType(CXType type) const;
  Type importRecord(CXType type) const;
  /// The unique name of a declaration, and whether it was met just now.
  std::pair<std::string, bool> identify(CXCursor declaration);
  std::vector<Node> importChildren(CXCursor cursor);
  Node import(CXCursor cursor);
  Node importBare(CXCursor cursor);
  std::optional<Node> evaluate(CXCursor cursor) const;
  Node importReference(CXCursor cursor);
  Node importMember(CXCursor cursor);
  Node importDeclaration(CXCursor cursor);
  Node importCall(CXCursor cursor);
  Node importUnary(CXCursor cursor);
  Node importIf(CXCursor cursor);
  Node importFor(CXCursor cursor);

  const Clang &clang;
  std::vector<CXCursor> declarations;
};
} // namespace

static std::optional<ElementType> getElementType(CXTypeKind kind,
                                                 int64_t bytes) {
  using enum ElementType;
  switch (kind) {
  case CXType_Bool:
    return Bool;
  case CXType_UChar:
  case CXType_Char_U:
    return UInt8;
  case CXType_Float:
    return Float32;
  case CXType_Double:
    return Float64;
  case CXType_Float16:
    return Float16;
  case CXType_BFloat16:
    return BFloat16;
  default:
    bool isInteger = kind == CXType_Enum ||
                     (kind >= CXType_Char_U && kind <= CXType_LongLong);
    if (!isInteger || bytes > 8)
      return std::nullopt;
    return std::array{Int8, Int16, Int32, Int64}[Log2_64(bytes)];
  }
}

Type Importer::importType(CXType written) const {
  CXType type = clang.getCanonicalType(written);
  // libclang gives no kind to some types that it knows by name.
  if (type.kind == CXType_Unexposed &&
      StringRef(clang.take(clang.getTypeSpelling(type))).ends_with("__bf16"))
    type.kind = CXType_BFloat16;
  auto around = [&](Type::Kind kind, CXType inside) {
    Type inner = importType(inside);
    if (inner.kind == Type::Kind::Pointer)
      inner.element.reset();
    return Type{
        kind, inner.element, clang.Type_getSizeOf(type), inner.bytes,
        clang.isConstQualifiedType(inside) ||
            (kind == Type::Kind::Array && clang.isConstQualifiedType(type))};
  };
  switch (type.kind) {
  case CXType_Pointer:
    return around(Type::Kind::Pointer, clang.getPointeeType(type));
  case CXType_LValueReference:
  case CXType_RValueReference:
    return around(Type::Kind::Reference, clang.getPointeeType(type));
  case CXType_ConstantArray:
  case CXType_IncompleteArray:
    return around(Type::Kind::Array, clang.getArrayElementType(type));
  case CXType_Record:
    return importRecord(type);
  case CXType_Invalid:
  case CXType_Void:
  case CXType_Unexposed:
    return {};
  default:
    int64_t bytes = clang.Type_getSizeOf(type);
    std::optional<ElementType> element = getElementType(type.kind, bytes);
    return {.kind = element ? Type::Kind::Number : Type::Kind::Other,
            .element = element,
            .bytes = bytes,
            .isUnsigned =
                type.kind >= CXType_UShort && type.kind <= CXType_ULongLong};
  }
}

Type Importer::importRecord(CXType type) const {
  std::vector<Type> fields;
  for (CXCursor field : clang.getChildren(clang.getTypeDeclaration(type)))
    if (CXType own = clang.getCanonicalType(clang.getCursorType(field));
        field.kind == CXCursor_FieldDecl)
      fields.push_back(own.kind == CXType_Pointer ? Type() : importType(own));
  int64_t bytes = clang.Type_getSizeOf(type);
  if (fields.empty() || bytes != fields[0].bytes * std::ssize(fields) ||
      any_of(fields, [&](const Type &field) {
        return field.kind != Type::Kind::Number ||
               field.element != fields[0].element;
      }))
    return {.bytes = bytes};
  return {Type::Kind::Array,
          fields[0].element,
          bytes,
          fields[0].bytes,
          false,
          true};
}

std::pair<std::string, bool> Importer::identify(CXCursor declaration) {
  size_t position = find_if(declarations,
                            [&](CXCursor known) {
                              return clang.equalCursors(known, declaration);
                            }) -
                    declarations.begin();
  bool isNew = position == declarations.size();
  if (isNew)
    declarations.push_back(declaration);
  return {clang.getName(declaration) + "#" + std::to_string(position), isNew};
}

std::vector<Node> Importer::importChildren(CXCursor cursor) {
  std::vector<Node> nodes;
  for (CXCursor child : clang.getChildren(cursor))
    if (clang.isExpression(child.kind) || clang.isStatement(child.kind) ||
        child.kind == CXCursor_VarDecl)
      nodes.push_back(import(child));
  return nodes;
}

Node Importer::import(CXCursor cursor) {
  Node node = importBare(cursor);
  node.type = importType(clang.getCursorType(cursor));
  if (Position at = clang.locate(clang.getCursorLocation(cursor));
      !clang.isInPrelude(at))
    node.place = clang.describe(at);
  return node;
}

std::optional<Node> Importer::evaluate(CXCursor cursor) const {
  CXEvalResult result = clang.Cursor_Evaluate(cursor);
  if (!result)
    return std::nullopt;
  std::optional<Node> constant;
  if (clang.EvalResult_getKind(result) == CXEval_Int)
    constant = {.kind = Kind::Constant,
                .integer = clang.EvalResult_getAsLongLong(result)};
  else if (clang.EvalResult_getKind(result) == CXEval_Float)
    constant = {.kind = Kind::Constant,
                .real = clang.EvalResult_getAsDouble(result)};
  clang.EvalResult_dispose(result);
  return constant;
}

Node Importer::importReference(CXCursor cursor) {
  CXCursor declaration = clang.getCursorReferenced(cursor);
  bool isGlobal = declaration.kind == CXCursor_VarDecl &&
                  clang.Cursor_hasVarDeclGlobalStorage(declaration);
  bool isVariable = declaration.kind == CXCursor_VarDecl ||
                    declaration.kind == CXCursor_ParmDecl;
  if (!isVariable || isGlobal)
    if (std::optional<Node> constant = evaluate(cursor))
      return *constant;
  auto [name, isNew] = identify(declaration);
  if (isNew && isGlobal)
    unit.globals.push_back(import(declaration));
  return {Kind::Variable, name};
}

Node Importer::importMember(CXCursor cursor) {
  std::vector<CXCursor> children = clang.getChildren(cursor);
  if (children.size() == 1 && children[0].kind == CXCursor_DeclRefExpr &&
      clang.isInPrelude(clang.locate(
          clang.getCursorLocation(clang.getCursorReferenced(children[0])))) &&
      is_contained({"threadIdx", "blockIdx", "blockDim", "gridDim"},
                   clang.getName(children[0])))
    return {Kind::Builtin,
            clang.getName(children[0]) + "." + clang.getName(cursor)};
  std::vector<Node> base = importChildren(cursor);
  CXCursor field = clang.getCursorReferenced(cursor);
  if (field.kind != CXCursor_FieldDecl || base.size() != 1 ||
      !base[0].type.element)
    return {Kind::Other, "it uses a struct of several types", base};
  Type lane = importType(clang.getCursorType(field));
  base.push_back(
      {.kind = Kind::Constant,
       .type = {Type::Kind::Number, ElementType::Int64, 8},
       .integer = clang.Cursor_getOffsetOfField(field) / 8 / lane.bytes});
  return {Kind::Subscript, "", base};
}

Node Importer::importDeclaration(CXCursor cursor) {
  Node node{Kind::Declaration, identify(cursor).first};
  node.isShared = clang.hasChild(cursor, CXCursor_CUDASharedAttr);
  if (CXCursor value = clang.Cursor_getVarDeclInitializer(cursor);
      !clang.Cursor_isNull(value))
    node.children.push_back(import(value));
  return node;
}

Node Importer::importCall(CXCursor cursor) {
  CXCursor callee = clang.getCursorReferenced(cursor);
  Node call{Kind::Call, clang.getName(cursor)};
  if (std::optional<Node> constant = evaluate(cursor))
    return *constant;
  for (int at = 0; at < clang.Cursor_getNumArguments(cursor); ++at)
    call.children.push_back(import(clang.Cursor_getArgument(cursor, at)));
  // A vector is built empty or as a copy, and is assigned lane by lane.
  if (callee.kind == CXCursor_Constructor && call.children.empty())
    return {Kind::List};
  if (!call.children.empty() && call.children[0].type.isVector) {
    if (callee.kind == CXCursor_Constructor && call.children.size() == 1)
      return {Kind::Cast, "", call.children};
    if (call.name == "operator=" && call.children.size() == 2)
      return {Kind::Binary, "=", call.children};
  }
  if (callee.kind != CXCursor_FunctionDecl)
    return {Kind::Other, "it calls a method or a lambda",
            std::move(call.children)};
  CXCursor definition = clang.getCursorDefinition(callee);
  if (clang.Cursor_isNull(definition))
    return call;
  bool isNew = false;
  std::tie(call.name, isNew) = identify(definition);
  if (isNew)
    unit.functions.emplace(call.name, importFunction(definition));
  return call;
}

Node Importer::importUnary(CXCursor cursor) {
  CXUnaryOperatorKind kind = clang.getCursorUnaryOperatorKind(cursor);
  bool isPostfix =
      kind == CXUnaryOperator_PostInc || kind == CXUnaryOperator_PostDec;
  return {Kind::Unary,
          (isPostfix ? "x" : "") +
              clang.take(clang.getUnaryOperatorKindSpelling(kind)),
          importChildren(cursor)};
}

Node Importer::importIf(CXCursor cursor) {
  std::vector<Node> children = importChildren(cursor);
  if (children.front().kind == Kind::Declaration)
    return {Kind::Other, "a condition declares a variable", children};
  children.resize(3);
  return {Kind::If, "", std::move(children)};
}

/// libclang leaves out the clauses that are absent. The condition is the one
/// that is a bool.
Node Importer::importFor(CXCursor cursor) {
  std::vector<Node> clauses = importChildren(cursor);
  Node body = std::move(clauses.back());
  clauses.pop_back();
  auto condition = find_if(clauses, [](const Node &clause) {
    return clause.type.element == ElementType::Bool &&
           clause.kind != Kind::Declaration;
  });
  if (condition == clauses.end())
    return {Kind::Other, "a loop has no condition", {body}};
  Node block{Kind::Block, "", {clauses.begin(), condition}};
  Node step{Kind::Sequence, "", {condition + 1, clauses.end()}};
  block.children.push_back(
      {.kind = Kind::Loop,
       .children = {*condition, std::move(body), std::move(step)},
       .place = condition->place});
  return block;
}

Node Importer::importBare(CXCursor cursor) {
  switch (cursor.kind) {
  case CXCursor_IntegerLiteral:
  case CXCursor_FloatingLiteral:
  case CXCursor_CharacterLiteral:
  case CXCursor_CXXBoolLiteralExpr:
  case CXCursor_UnaryExpr:
    return evaluate(cursor).value_or(Node{Kind::Other, "a size is unknown"});
  case CXCursor_CXXNullPtrLiteralExpr:
  case CXCursor_GNUNullExpr:
    return {Kind::Constant};
  case CXCursor_DeclRefExpr:
    return importReference(cursor);
  case CXCursor_MemberRefExpr:
    return importMember(cursor);
  case CXCursor_ParmDecl:
    return {Kind::Declaration, identify(cursor).first};
  case CXCursor_VarDecl:
    return importDeclaration(cursor);
  case CXCursor_CallExpr:
    return importCall(cursor);
  case CXCursor_UnaryOperator:
    return importUnary(cursor);
  case CXCursor_BinaryOperator:
  case CXCursor_CompoundAssignOperator:
    return {Kind::Binary,
            clang.take(clang.getBinaryOperatorKindSpelling(
                clang.getCursorBinaryOperatorKind(cursor))),
            importChildren(cursor)};
  case CXCursor_ArraySubscriptExpr:
    return {Kind::Subscript, "", importChildren(cursor)};
  // An implicit conversion is unexposed, and so is a default argument.
  case CXCursor_UnexposedExpr:
  case CXCursor_ParenExpr:
  case CXCursor_CStyleCastExpr:
  case CXCursor_CXXStaticCastExpr:
  case CXCursor_CXXReinterpretCastExpr:
  case CXCursor_CXXConstCastExpr:
  case CXCursor_CXXFunctionalCastExpr:
    if (std::vector<Node> inside = importChildren(cursor); !inside.empty())
      return {Kind::Cast, "", {std::move(inside.back())}};
    return evaluate(cursor).value_or(Node{Kind::Other, "a value is implicit"});
  case CXCursor_InitListExpr:
    return {Kind::List, "", importChildren(cursor)};
  case CXCursor_CompoundStmt:
    return {Kind::Block, "", importChildren(cursor)};
  // A loop with `#pragma unroll` lies in an unexposed statement.
  case CXCursor_UnexposedStmt:
  case CXCursor_DeclStmt:
  case CXCursor_NullStmt:
    return {Kind::Sequence, "", importChildren(cursor)};
  case CXCursor_IfStmt:
  case CXCursor_ConditionalOperator:
    return importIf(cursor);
  case CXCursor_ForStmt:
  case CXCursor_WhileStmt:
    return importFor(cursor);
  case CXCursor_ReturnStmt:
    return {Kind::Return, "", importChildren(cursor)};
  case CXCursor_SwitchStmt:
    return {Kind::Other, "it has a switch", importChildren(cursor)};
  case CXCursor_DoStmt:
    return {Kind::Other, "it has a do loop", importChildren(cursor)};
  case CXCursor_BreakStmt:
    return {Kind::Break};
  case CXCursor_ContinueStmt:
    return {Kind::Continue};
  default:
    return {Kind::Other,
            "it has a " + clang.take(clang.getCursorKindSpelling(cursor.kind)),
            importChildren(cursor)};
  }
}

Function Importer::importFunction(CXCursor cursor) {
  Function function;
  for (int at = 0; at < clang.Cursor_getNumArguments(cursor); ++at) {
    Node &parameter = function.parameters.emplace_back(
        import(clang.Cursor_getArgument(cursor, at)));
    if (parameter.type.kind == Type::Kind::Array && !parameter.type.isVector)
      parameter.type.kind = Type::Kind::Pointer;
  }
  for (CXCursor child : clang.getChildren(cursor))
    if (child.kind == CXCursor_CompoundStmt)
      function.body = import(child);
  return function;
}

Unit importKernel(const Clang &clang, CXCursor kernel) {
  Importer importer(clang);
  importer.unit.kernel = importer.importFunction(kernel);
  return std::move(importer.unit);
}

} // namespace kgen::lift
