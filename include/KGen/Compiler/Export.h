// Code that runs without the compiler. Each function takes a definition whose
// sizes are resolved, and options for a GPU.

#ifndef KGEN_COMPILER_EXPORT_H
#define KGEN_COMPILER_EXPORT_H

#include "KGen/Compiler/Compiler.h"

namespace mlir::kgen {

/// The plain lowering as CUDA, with a launcher; with `options.ring`, its ring
/// form. Dynamic axes keep the sizes that they have.
llvm::Expected<std::string> exportCuda(ModuleOp definition,
                                       const CompileOptions &options);

/// C that holds the scheduled kernels, and needs only the CUDA driver.
struct LibrarySource {
  std::string header, source;
};

/// The source includes the header as `headerName`.
llvm::Expected<LibrarySource> exportLibrary(ModuleOp definition,
                                            const CompileOptions &options,
                                            StringRef headerName);

/// The bytes of a file for `kgen_program_load`.
llvm::Expected<std::string> exportProgram(ModuleOp definition,
                                          const CompileOptions &options);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_EXPORT_H
