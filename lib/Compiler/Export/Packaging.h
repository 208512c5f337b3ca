#ifndef KGEN_COMPILER_EXPORT_PACKAGING_H
#define KGEN_COMPILER_EXPORT_PACKAGING_H

#include "KGen/Compiler/Compiler.h"
#include "KGen/Runtime/ProgramFile.h"

namespace mlir::kgen {

/// Compiles a definition, and keeps what a launcher needs to know of it.
llvm::Expected<::kgen::ProgramFile> package(ModuleOp definition,
                                            CompileOptions options);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_EXPORT_PACKAGING_H
