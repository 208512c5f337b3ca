// The choices of `--emit` whose code runs without the compiler.

#ifndef KGEN_TOOLS_EXPORTS_H
#define KGEN_TOOLS_EXPORTS_H

#include "KGen/Compiler/Compiler.h"

namespace kgen {

constexpr llvm::StringLiteral exportNames[] = {"cuda", "library", "program"};

/// `path` is "-" for standard output. A library's two files get ".h" and ".c"
/// after it, in place of either.
llvm::Error writeExport(mlir::ModuleOp definition, llvm::StringRef name,
                        const mlir::kgen::CompileOptions &options,
                        llvm::StringRef path);

} // namespace kgen

#endif // KGEN_TOOLS_EXPORTS_H
