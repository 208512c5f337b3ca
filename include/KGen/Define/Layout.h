#ifndef KGEN_DEFINE_LAYOUT_H
#define KGEN_DEFINE_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace kgen {

/// Writes a definition's JSON with a line for each tensor and statement, and
/// with the sizes that `axes` give, as in "M=8". It keeps the order of keys.
llvm::Expected<std::string>
layOutDefinition(llvm::StringRef text, llvm::ArrayRef<std::string> axes = {},
                 llvm::StringRef droppedKey = "");

} // namespace kgen

#endif // KGEN_DEFINE_LAYOUT_H
