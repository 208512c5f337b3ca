// A definition's text, and errors that point into it.
//
// A place is a `StringRef` into the file or into one of its decoded JSON
// strings, so every name and token carries its own location.

#ifndef KGEN_LIB_FRONTEND_SOURCEFILE_H
#define KGEN_LIB_FRONTEND_SOURCEFILE_H

#include "mlir/IR/Location.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

#include <deque>
#include <map>
#include <string>
#include <vector>

namespace mlir::kgen::frontend {

class SourceFile {
public:
  /// `text` must outlive this object.
  SourceFile(StringRef text, StringRef name);

  StringRef getText() const { return text; }

  /// Keeps the `value` of the JSON string whose quote is at `quote`, and
  /// returns it as a place.
  StringRef addString(std::string value, const char *quote);

  Location getLocation(StringRef place, MLIRContext *context) const;

  /// Records an error, unless there is one already, and returns failure.
  LogicalResult error(StringRef place, const Twine &message);

  /// For a list of `what` that has grown past `limit`.
  LogicalResult tooMany(StringRef place, const Twine &what, size_t limit);

  /// The recorded error, with its line of text and a caret.
  llvm::Error takeError();

private:
  struct DecodedString {
    std::string value;
    /// Where each byte of `value`, and its end, stands in the file.
    std::vector<const char *> origins;
  };

  const DecodedString *findString(const char *place) const;
  std::pair<unsigned, unsigned> getLineAndColumn(const char *place) const;

  StringRef text, name;
  llvm::SourceMgr lines;
  std::deque<DecodedString> strings;
  std::map<const char *, const DecodedString *> stringsByAddress;
  std::string firstError;
};

/// The user's `text` in quotes, shortened and safe to print.
std::string quote(StringRef text);

/// "; did you mean 'x'?" for the candidate nearest to `name`, if one is near.
std::string suggest(StringRef name, ArrayRef<StringRef> candidates);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_SOURCEFILE_H
