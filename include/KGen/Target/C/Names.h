// Makes a definition's text inert in C, C++ and CUDA source.

#ifndef KGEN_TARGET_C_NAMES_H
#define KGEN_TARGET_C_NAMES_H

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/StringSet.h"

#include <string>

namespace mlir::kgen::c {

/// What the public names of an operator's source start with. It is an
/// identifier only together with a suffix. `lead` comes first if `name` starts
/// with no letter, or as KGen's own names do.
std::string getPrefix(llvm::StringRef name, llvm::StringRef lead = "op_");

/// A string literal of exactly these bytes.
std::string quote(llvm::StringRef text);

/// A comment of one line, in which any doubtful character is a dot.
std::string comment(llvm::StringRef text);

/// Hands out identifiers that differ from each other.
class NameScope {
public:
  /// An identifier much like `name` that is no keyword, no macro of the headers
  /// that KGen includes, and none of the names that its expressions use.
  std::string claim(llvm::StringRef name);

  /// Keeps the case of `name`, and relies on `prefix` to make it harmless.
  std::string claimWithPrefix(llvm::StringRef prefix, llvm::StringRef name);

  void reserve(llvm::StringRef identifier) { taken.insert(identifier); }

private:
  std::string makeUnique(const std::string &identifier);

  llvm::StringSet<> taken;
};

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_NAMES_H
