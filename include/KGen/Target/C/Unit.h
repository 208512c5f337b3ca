// What a source file needs ahead of its code: headers and helper functions.

#ifndef KGEN_TARGET_C_UNIT_H
#define KGEN_TARGET_C_UNIT_H

#include "mlir/IR/Types.h"

#include <set>
#include <string>

namespace mlir::kgen::c {

/// `C` is C11, and holds a float of under 32 bits as an unsigned integer.
enum class Language { C, Cuda };

class Unit {
public:
  explicit Unit(Language language) : language(language) {}

  bool isCuda() const { return language == Language::Cuda; }

  /// A number's type, or a pointer's target, where null stands for `char` and
  /// `none` for `void`. Empty if the language has no such type.
  std::string spell(Type type);

  /// `header` is written without its brackets.
  void include(StringRef header) { headers.insert(header.str()); }

  /// Defines the helper called `name`, and gives that name back.
  StringRef require(StringRef name);

  /// All that has been asked for so far.
  std::string getPreamble() const;

private:
  Language language;
  std::set<std::string> headers{"math.h", "stdint.h"};
  std::set<StringRef> helpers;
};

/// `head` and its bracketed parameters, on as many lines as they need.
std::string layOutSignature(StringRef head, ArrayRef<std::string> parameters);

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_UNIT_H
