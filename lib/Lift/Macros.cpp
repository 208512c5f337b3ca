#include "Macros.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace kgen::lift {

/// Part of `source`, or null.
static StringRef locateValue(StringRef source, StringRef name) {
  Regex directive("^[ \t]*#[ \t]*define[ \t]+" + Regex::escape(name) +
                      "[ \t]+(.*)$",
                  Regex::Newline);
  SmallVector<StringRef> parts;
  if (!directive.match(source, &parts))
    return {};
  return parts[1].split("//").first.split("/*").first.rtrim();
}

std::optional<std::string> findMacro(StringRef source, StringRef name) {
  StringRef value = locateValue(source, name);
  return value.data() ? std::optional(value.str()) : std::nullopt;
}

std::string replaceMacro(StringRef source, StringRef name, StringRef value) {
  StringRef old = locateValue(source, name);
  size_t start = old.data() - source.data();
  return source.str().replace(start, old.size(), value);
}

static std::string expand(StringRef expression, StringRef source, int depth) {
  auto isInName = [](char letter) { return isAlnum(letter) || letter == '_'; };
  std::string text;
  while (!expression.empty()) {
    StringRef word = expression.take_while(isInName);
    if (word.empty())
      word = expression.take_front();
    std::optional<std::string> value = findMacro(source, word);
    if (value && depth > 0)
      text += all_of(*value, isDigit)
                  ? *value
                  : "(" + expand(*value, source, depth - 1) + ")";
    else
      text += word;
    expression = expression.drop_front(word.size());
  }
  return text;
}

std::string expandMacros(StringRef expression, StringRef source) {
  return expand(expression, source, /*depth=*/4);
}

} // namespace kgen::lift
