// Reading and showing text that came from a model, a server or a file.

#ifndef KGEN_SUPPORT_FOREIGNTEXT_H
#define KGEN_SUPPORT_FOREIGNTEXT_H

#include "llvm/Support/JSON.h"

namespace kgen {

/// Like `llvm::json::parse`, which would recurse as deep as the text nests.
llvm::Expected<llvm::json::Value> parseJson(llvm::StringRef text);

/// Reads a type that has a `fromJSON`. Errors call the text `name`.
template <typename T>
llvm::Expected<T> parseJson(llvm::StringRef text, llvm::StringRef name) {
  llvm::Expected<llvm::json::Value> value = parseJson(text);
  if (!value)
    return value.takeError();
  llvm::json::Path::Root root(name);
  T result;
  if (!fromJSON(*value, result, root))
    return root.getError();
  return result;
}

std::string printJson(const llvm::json::Value &value);

/// The start of `text` as valid UTF-8, with no control character but newlines,
/// so that it is safe in JSON and on a terminal.
std::string makePrintable(llvm::StringRef text, size_t mostBytes = 1000);

/// Refuses a file of more than `mostBytes`, and any that is not a regular one.
llvm::Expected<std::string> readFile(llvm::StringRef path, uint64_t mostBytes);

} // namespace kgen

#endif // KGEN_SUPPORT_FOREIGNTEXT_H
