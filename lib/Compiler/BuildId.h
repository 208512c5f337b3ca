#ifndef KGEN_COMPILER_BUILDID_H
#define KGEN_COMPILER_BUILDID_H

#include "llvm/ADT/StringRef.h"

namespace mlir::kgen {

/// The linker's hash of the library or program that holds this code, LLVM
/// included. It is read from memory, since the file may have been replaced.
llvm::StringRef getBuildId();

} // namespace mlir::kgen

#endif // KGEN_COMPILER_BUILDID_H
