// JSON values that remember where they stand, and the order of their keys.

#ifndef KGEN_LIB_FRONTEND_JSON_H
#define KGEN_LIB_FRONTEND_JSON_H

#include "SourceFile.h"

#include <vector>

namespace mlir::kgen::frontend {

struct Json {
  enum class Kind { Null, Boolean, Number, String, List, Object };

  Kind kind = Kind::Null;
  /// A string's value, or else the first character. Either is a place.
  StringRef text;
  /// Of a member of an object.
  StringRef key;
  /// Of a number that is whole and fits.
  std::optional<int64_t> integer;
  /// A list's elements or an object's members.
  std::vector<Json> children;

  /// The member with that key, or null.
  const Json *find(StringRef key) const;
};

/// Reads the whole file. A repeated key is an error.
FailureOr<Json> parseJson(SourceFile &source);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_JSON_H
