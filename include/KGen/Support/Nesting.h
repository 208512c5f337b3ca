#ifndef KGEN_SUPPORT_NESTING_H
#define KGEN_SUPPORT_NESTING_H

#include "llvm/ADT/StringRef.h"

namespace mlir::kgen {

/// The first bracket of some MLIR text that nests deeper than `limit`, or
/// nothing. MLIR's parser recurses for each bracket, with no limit of its own.
llvm::StringRef findExcessNesting(llvm::StringRef text, size_t limit);

} // namespace mlir::kgen

#endif // KGEN_SUPPORT_NESTING_H
