#include "KGen/Support/ForeignText.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace llvm;

namespace kgen {

constexpr int mostNesting = 32;

Expected<json::Value> parseJson(StringRef text) {
  bool isQuoted = false;
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char each = text[at];
    isQuoted ^= each == '"';
    if (isQuoted)
      at += each == '\\';
    else if (each == ']' || each == '}')
      --depth;
    else if ((each == '[' || each == '{') && ++depth > mostNesting)
      return badInput("the JSON has more than " + Twine(mostNesting) +
                      " nested brackets");
  }
  return json::parse(text);
}

std::string printJson(const json::Value &value) { return to_string(value); }

std::string makePrintable(StringRef text, size_t mostBytes) {
  std::string result = text.take_front(mostBytes).str();
  if (!json::isUTF8(result))
    result = json::fixUTF8(result);
  for (size_t at = 0; at < result.size(); ++at) {
    auto byte = static_cast<uint8_t>(result[at]);
    // U+0080 to U+009F are control characters too.
    if (byte == 0xc2 && static_cast<uint8_t>(result[at + 1]) < 0xa0)
      result.replace(at, 2, " ");
    else if ((byte < ' ' && byte != '\n') || byte == 0x7f)
      result[at] = ' ';
  }
  return text.size() > mostBytes ? result + "..." : result;
}

Expected<std::string> readFile(StringRef path, uint64_t mostBytes) {
  uint64_t size = 0;
  if (std::error_code code = sys::fs::file_size(path, size))
    return badInput("cannot read '" + path + "': " + code.message());
  if (size > mostBytes || !sys::fs::is_regular_file(path))
    return badInput("'" + path + "' must be a file of at most " +
                    Twine(mostBytes) + " bytes");
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return badInput("cannot read '" + path + "': " + file.getError().message());
  return (*file)->getBuffer().str();
}

} // namespace kgen
