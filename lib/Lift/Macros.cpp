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

/// Follows `name = ...`, `name(...)` and `dim3(...)` to lists of numbers.
static bool readNumbers(StringRef list, StringRef source, int depth,
                        std::vector<int64_t> &numbers) {
  list = list.trim();
  list.consume_front("dim3");
  std::string expanded = expandMacros(list, source);
  for (StringRef item : split(expanded, ',')) {
    item = item.trim(" \t\n(){}");
    SmallVector<StringRef> parts;
    Regex declaration(
        "(int|unsigned|size_t|dim3|auto)[ \t]([^;()]*[ ,]|[^;]*\\), *)?" +
        Regex::escape(item) +
        " *(= *(dim3)?([^;,(]+|\\([^;)]*\\))|(\\([^;)]*\\)|\\{[^;}]*\\}))");
    if (int64_t number = 0; to_integer(item, number, 10))
      numbers.push_back(number);
    else if (depth == 0 || !declaration.match(source, &parts) ||
             !readNumbers(parts[5].empty() ? parts[6] : parts[5], source,
                          depth - 1, numbers))
      return false;
  }
  return true;
}

std::vector<int64_t> findLaunchBlock(StringRef source, StringRef kernel) {
  constexpr StringLiteral argument = "(([^,()>]|\\(([^()]|\\([^()]*\\))*\\))+)";
  Regex launch(("[^A-Za-z_0-9]" + Regex::escape(kernel) + " *<<<" + argument +
                "," + argument)
                   .str());
  SmallVector<StringRef> parts;
  std::vector<int64_t> block;
  if (!launch.match(source, &parts) ||
      !readNumbers(parts[4], source, /*depth=*/3, block))
    block.clear();
  return block;
}

} // namespace kgen::lift
