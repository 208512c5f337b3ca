// Whole numbers that are read off a source's text: macros, and the block in
// host code, which is never parsed.

#ifndef KGEN_LIFT_MACROS_H
#define KGEN_LIFT_MACROS_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace kgen::lift {

/// The text that `#define name` gives, if the source has that.
std::optional<std::string> findMacro(llvm::StringRef source,
                                     llvm::StringRef name);

/// The source with another text for a macro that it has.
std::string replaceMacro(llvm::StringRef source, llvm::StringRef name,
                         llvm::StringRef value);

/// An expression with the source's macros written out.
std::string expandMacros(llvm::StringRef expression, llvm::StringRef source);

/// The block with which host code launches a kernel, if it is written as
/// numbers, macros or variables that are initialised with those.
std::vector<int64_t> findLaunchBlock(llvm::StringRef source,
                                     llvm::StringRef kernel);

} // namespace kgen::lift

#endif // KGEN_LIFT_MACROS_H
