#include "SourceFile.h"

#include "KGen/Runtime/Error.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen::frontend;

SourceFile::SourceFile(StringRef text, StringRef name)
    : text(text), name(name) {
  lines.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                               text, name, /*RequiresNullTerminator=*/false),
                           SMLoc());
}

StringRef SourceFile::addString(std::string value, const char *quote) {
  DecodedString &string = strings.emplace_back();
  string.value = std::move(value);
  const char *origin = quote + 1;
  while (string.origins.size() < string.value.size()) {
    unsigned bytes =
        llvm::getNumBytesForUTF8(string.value[string.origins.size()]);
    string.origins.insert(string.origins.end(), bytes, origin);
    if (origin[0] != '\\')
      origin += bytes;
    else if (origin[1] != 'u')
      origin += 2;
    else // Four bytes of UTF-8 are written as a surrogate pair.
      origin += bytes == 4 ? 12 : 6;
  }
  string.origins.push_back(origin);
  stringsByAddress[string.value.data()] = &string;
  return string.value;
}

const SourceFile::DecodedString *
SourceFile::findString(const char *place) const {
  auto next = stringsByAddress.upper_bound(place);
  if (next == stringsByAddress.begin())
    return nullptr;
  const DecodedString *string = std::prev(next)->second;
  return std::less_equal()(place, StringRef(string->value).end()) ? string
                                                                  : nullptr;
}

std::pair<unsigned, unsigned>
SourceFile::getLineAndColumn(const char *place) const {
  if (const DecodedString *string = findString(place))
    place = string->origins[place - string->value.data()];
  SMLoc at = SMLoc::getFromPointer(place);
  unsigned line = lines.FindLineNumber(at);
  const char *start =
      lines.getBufferInfo(lines.getMainFileID()).getPointerForLineNumber(line);
  return {line, place - start + 1};
}

Location SourceFile::getLocation(StringRef place, MLIRContext *context) const {
  auto [line, column] = getLineAndColumn(place.data());
  return FileLineColLoc::get(context, name, line, column);
}

/// One column for each byte, and nothing that a terminal would obey.
static std::string makePrintable(StringRef text) {
  std::string result = text.str();
  for (char &c : result)
    if (!llvm::isPrint(c))
      c = llvm::isSpace(c) ? ' ' : '?';
  return result;
}

/// The line of `text` around `offset`, above a caret.
static std::string showLine(StringRef text, size_t offset) {
  constexpr size_t kContext = 100;
  StringRef before = text.take_front(offset), after = text.drop_front(offset);
  before = before.substr(before.find_last_of("\r\n") + 1).ltrim();
  after = after.take_front(after.find_first_of("\r\n"));
  std::string left = (before.size() > kContext ? "..." : "") +
                     makePrintable(before.take_back(kContext));
  return "  " + left + makePrintable(after.take_front(kContext)) +
         (after.size() > kContext ? "..." : "") + "\n  " +
         std::string(left.size(), ' ') + "^";
}

LogicalResult SourceFile::error(StringRef place, const Twine &message) {
  if (!firstError.empty())
    return failure();
  const DecodedString *string = findString(place.data());
  // A lone word is easier to find in its line of the file.
  const char *at = place.data();
  StringRef shown = string ? StringRef(string->value) : text;
  if (string && shown.size() == place.size()) {
    at = string->origins.front();
    shown = text;
  }
  auto [line, column] = getLineAndColumn(at);
  firstError = llvm::formatv("{0}:{1}:{2}: {3}\n{4}", name, line, column,
                             message.str(), showLine(shown, at - shown.data()));
  return failure();
}

LogicalResult SourceFile::tooMany(StringRef place, const Twine &what,
                                  size_t limit) {
  return error(place, "too many " + what + "; the limit is " + Twine(limit));
}

llvm::Error SourceFile::takeError() {
  assert(!firstError.empty() && "a failure recorded no error");
  return ::kgen::badInput(std::exchange(firstError, {}));
}

std::string mlir::kgen::frontend::quote(StringRef text) {
  constexpr size_t kLength = 60;
  return "'" + makePrintable(text.take_front(kLength)) +
         (text.size() > kLength ? "...'" : "'");
}

static bool isAnagram(StringRef a, StringRef b) {
  return std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
}

std::string mlir::kgen::frontend::suggest(StringRef name,
                                          ArrayRef<StringRef> candidates) {
  StringRef best;
  size_t bestDistance = (name.size() + 1) / 3 + 1;
  for (StringRef candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(
        candidate, /*AllowReplacements=*/true, /*MaxEditDistance=*/8);
    // Two swapped letters are one slip.
    if (distance == 2 && isAnagram(name, candidate))
      distance = 1;
    if (distance < bestDistance && distance <= 8) {
      best = candidate;
      bestDistance = distance;
    }
  }
  return best.empty() ? "" : "; did you mean " + quote(best) + "?";
}
