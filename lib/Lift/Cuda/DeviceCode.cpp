#include "DeviceCode.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

bool DeviceCode::Span::contains(const Position &position) const {
  return position.file == file && begin <= position.offset &&
         position.offset < end;
}

DeviceCode::DeviceCode(const Clang &clang, CXTranslationUnit unit)
    : clang(clang), unit(unit) {
  classify(clang.getTranslationUnitCursor(unit), "");
}

DeviceCode::Span DeviceCode::getSpan(CXCursor cursor) const {
  auto [begin, end] = clang.locate(clang.getCursorExtent(cursor));
  return {begin.file, begin.offset, std::max(end.offset, begin.offset + 1)};
}

static bool isFunction(CXCursor cursor) {
  return is_contained({CXCursor_FunctionDecl, CXCursor_FunctionTemplate,
                       CXCursor_CXXMethod, CXCursor_Constructor},
                      cursor.kind);
}

/// Types and constants serve both sides, unless they need a header.
bool DeviceCode::isForDevice(CXCursor cursor) const {
  for (CXCursorKind attribute :
       {CXCursor_CUDAGlobalAttr, CXCursor_CUDADeviceAttr,
        CXCursor_CUDAConstantAttr, CXCursor_CUDASharedAttr})
    if (clang.hasChild(cursor, attribute))
      return true;
  if (clang.isInvalidDeclaration(cursor))
    return false;
  if (isFunction(cursor))
    return StringRef(clang.take(clang.getCursorPrettyPrinted(cursor, nullptr)))
        .split('(')
        .first.contains("constexpr ");
  if (cursor.kind == CXCursor_VarDecl)
    return clang.isConstQualifiedType(
        clang.getCanonicalType(clang.getCursorType(cursor)));
  return true;
}

void DeviceCode::classify(CXCursor parent, const std::string &scope) {
  for (CXCursor cursor : clang.getChildren(parent)) {
    if (clang.isInPrelude(clang.locate(clang.getCursorLocation(cursor))))
      continue;
    std::string name = clang.getName(cursor);
    if (cursor.kind == CXCursor_InclusionDirective) {
      if (CXFile file = clang.getIncludedFile(cursor))
        inclusions.emplace_back(getSpan(cursor), file);
      else
        absent.push_back(name);
    } else if (is_contained({CXCursor_Namespace, CXCursor_LinkageSpec},
                            cursor.kind)) {
      scopes.push_back(getSpan(cursor));
      size_t known = device.size();
      classify(cursor, name.empty() ? scope : scope + name + "::");
      if (device.size() == known)
        host.push_back(getSpan(cursor));
    } else if (clang.isDeclaration(cursor.kind)) {
      (isForDevice(cursor) ? device : host).push_back(getSpan(cursor));
      if (clang.hasChild(cursor, CXCursor_CUDAGlobalAttr) &&
          (!kernels.contains(scope + name) ||
           clang.hasChild(cursor, CXCursor_CompoundStmt)))
        kernels[scope + name] = cursor;
    }
  }
}

bool DeviceCode::isOnDevice(const Position &position) const {
  return any_of(device, [&](auto &span) { return span.contains(position); });
}

bool DeviceCode::isOnHost(const Position &position) const {
  return any_of(host, [&](auto &span) { return span.contains(position); });
}

std::vector<DeviceCode::Span> DeviceCode::getTokens(CXFile file,
                                                    size_t size) const {
  CXToken *tokens = nullptr;
  unsigned count = 0;
  clang.tokenize(unit,
                 clang.getRange(clang.getLocationForOffset(unit, file, 0),
                                clang.getLocationForOffset(unit, file, size)),
                 &tokens, &count);
  std::vector<Span> spans;
  for (CXToken token : ArrayRef(tokens, count)) {
    auto [begin, end] = clang.locate(clang.getTokenExtent(unit, token));
    spans.push_back({file, begin.offset, end.offset});
  }
  clang.disposeTokens(unit, tokens, count);
  return spans;
}

std::string DeviceCode::extractDirective(const Span &span, StringRef text) {
  Position start{.file = span.file, .offset = span.begin};
  for (const auto &[inclusion, header] : inclusions)
    if (inclusion.contains(start))
      return extract(header);
  bool isPragma = text.drop_front().ltrim().starts_with("pragma");
  return isPragma && !isOnDevice(start) ? "" : text.str();
}

/// Whether white space ends a line that no backslash continues.
static bool endsLine(StringRef space) {
  return space.count('\n') > space.count('\\');
}

std::string DeviceCode::extract(CXFile file) {
  if (is_contained(extracted, file))
    return "";
  extracted.push_back(file);
  size_t size = 0;
  const char *contents = clang.getFileContents(unit, file, &size);
  StringRef text(contents, size);
  std::vector<Span> tokens = getTokens(file, size);
  auto getSpaceBefore = [&](size_t at) {
    return at == 0 ? "\n" : text.slice(tokens[at - 1].end, tokens[at].begin);
  };

  std::string code;
  bool followsKept = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    Span span = tokens[at];
    StringRef space = getSpaceBefore(at),
              token = text.slice(span.begin, span.end);
    if (token == "#" && endsLine(space)) {
      while (at + 1 < tokens.size() && !endsLine(getSpaceBefore(at + 1)))
        span.end = tokens[++at].end;
      code += space.str() +
              extractDirective(span, text.slice(span.begin, span.end));
      continue;
    }
    Position start{.file = file, .offset = span.begin};
    bool isInScope = any_of(scopes, [&](auto &s) { return s.contains(start); });
    // A declaration's extent leaves out its semicolon.
    followsKept = isOnDevice(start) || (isInScope && !isOnHost(start)) ||
                  (followsKept && token == ";");
    if (followsKept)
      code += (space + token).str();
    else if (endsLine(space) && !StringRef(code).ends_with("\n"))
      code += '\n';
  }
  return StringRef(code).trim().str() + '\n';
}

} // namespace kgen::lift
