#include "Passages.h"

#include "KGen/Support/ForeignText.h"
#include "Terms.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace kgen {

constexpr size_t mostPassageLines = 80, mostPassageBytes = 5000;
constexpr size_t snippetLines = 4, mostLineBytes = 160;

bool isSearchable(StringRef path) {
  constexpr StringLiteral extensions[] = {
      ".json", ".py", ".cu", ".cuh", ".c",  ".cc",   ".cpp", ".h",   ".hpp",
      ".hip",  ".cl", ".jl", ".f90", ".rs", ".mlir", ".md",  ".rst", ".txt"};
  return is_contained(extensions, sys::path::extension(path).lower());
}

/// The strings of a member that is one, or a list of them.
static std::string joinStrings(const json::Object &object, StringRef key,
                               StringRef separator) {
  SmallVector<StringRef> strings;
  if (const json::Array *list = object.getArray(key))
    for (const json::Value &each : *list)
      strings.push_back(each.getAsString().value_or(""));
  return object.getString(key).value_or(join(strings, separator)).str();
}

static std::vector<Passage> readDefinition(StringRef text) {
  std::optional<json::Value> value = expectedToOptional(parseJson(text));
  const json::Object *object = value ? value->getAsObject() : nullptr;
  if (!object || !object->getString("name") || !object->get("compute"))
    return {};
  return {{.name = joinStrings(*object, "name", ""),
           .description = joinStrings(*object, "description", " "),
           .keywords = joinStrings(*object, "tags", ", ") + ", " +
                       joinStrings(*object, "op_type", " "),
           .text = text.str(),
           .body = joinStrings(*object, "compute", "\n")}};
}

/// Whether a line after a blank one starts a function or a section.
static bool startsPassage(StringRef line, bool isProse) {
  if (isProse)
    return line.starts_with("#");
  StringRef code = line.ltrim();
  return !code.empty() && (code.size() == line.size() ||
                           code.starts_with("def ") || code.starts_with("@"));
}

/// The heading, or the first function or class that the lines define.
static StringRef findName(ArrayRef<StringRef> lines, bool isProse) {
  if (isProse)
    return lines.front().starts_with("#") ? lines.front().trim("# \r") : "";
  auto isInName = [](char each) { return isAlnum(each) || each == '_'; };
  for (StringRef line : lines) {
    if (StringRef code = line.ltrim();
        code.consume_front("def ") || code.consume_front("class "))
      return code.take_while(isInName);
    if (line.empty() || !isInName(line.front()))
      continue;
    // In C and its kin, a name is followed by parameters.
    for (StringRef rest = line; rest.contains('(');) {
      StringRef head;
      std::tie(head, rest) = rest.split('(');
      StringRef name = head.substr(head.find_last_of(" *&:") + 1);
      if (!name.empty() && !name.starts_with("__") && all_of(name, isInName))
        return name;
    }
  }
  return "";
}

static size_t measurePassage(ArrayRef<StringRef> lines, bool isProse) {
  size_t count = 1, bytes = lines.front().size();
  for (; count < std::min(lines.size(), mostPassageLines); ++count) {
    bytes += lines[count].size();
    if (bytes > mostPassageBytes || (lines[count - 1].trim().empty() &&
                                     startsPassage(lines[count], isProse)))
      break;
  }
  return count;
}

std::vector<Passage> getPassages(StringRef path, StringRef text) {
  if (text.contains('\0'))
    return {};
  if (path.ends_with_insensitive(".json"))
    return readDefinition(text);

  std::string valid = json::isUTF8(text) ? text.str() : json::fixUTF8(text);
  bool isProse = path.ends_with_insensitive(".md");
  auto lines = to_vector(split(valid, '\n'));
  std::vector<Passage> passages;
  for (ArrayRef<StringRef> rest = lines; !rest.empty();) {
    ArrayRef<StringRef> own = rest.take_front(measurePassage(rest, isProse));
    std::string body = StringRef(join(own, "\n")).rtrim().str();
    // A longer one is a single line that no person wrote.
    if (!body.empty() && body.size() <= 2 * mostPassageBytes)
      passages.push_back({.line = own.data() - lines.data() + 1,
                          .name = findName(own, isProse).str(),
                          .keywords = sys::path::stem(path).str(),
                          .text = body,
                          .body = body});
    rest = rest.drop_front(own.size());
  }
  return passages;
}

std::string getSnippet(StringRef body, const StringSet<> &terms) {
  auto lines = to_vector(split(body, '\n'));
  auto scores = to_vector(map_range(lines, [&](StringRef line) {
    return count_if(getTerms(line),
                    [&](StringRef term) { return terms.contains(term); });
  }));
  size_t best = max_element(scores) - scores.begin();
  size_t count = std::min(snippetLines, lines.size());
  size_t first = std::min(best - (best > 0), lines.size() - count);
  return join(map_range(ArrayRef(lines).slice(first, count),
                        [](StringRef line) {
                          return makePrintable(line.rtrim(), mostLineBytes);
                        }),
              "\n");
}

} // namespace kgen
