// What only a custom accelerator's target has: C source, and runs against the
// user's own intrinsics. `compile`, `emit` and `explain` take it like any
// other.

#ifndef KGEN_COMPILER_ACCELERATORS_H
#define KGEN_COMPILER_ACCELERATORS_H

#include "KGen/Compiler/Compiler.h"

namespace mlir::kgen {

/// One file of C11 that calls the target's intrinsics, and does the rest of the
/// definition in plain loops.
llvm::Expected<std::string> emitC(ModuleOp definition,
                                  const CompileOptions &options);

using IntrinsicsJob =
    function_ref<llvm::Error(::kgen::Device &, raw_ostream &report)>;

/// Runs `job` with a device that can load the target's programs, and takes
/// their intrinsics from the shared library at `library`. Only `report` reaches
/// standard output; what the library prints there goes to standard error.
///
/// It runs in a forked child, so this process must have no other threads, and
/// sees nothing of what `job` does but its result. A library that crashes,
/// hangs or ends the process gives an `ErrorKind::Wrong` that names the call.
llvm::Error runWithIntrinsics(const Target &target, StringRef library,
                              IntrinsicsJob job);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_ACCELERATORS_H
