// Prints plain loops as C or CUDA that a person can read. Upstream's EmitC
// numbers every value, and knows no atomics, float8 or special registers.
//
// It takes `llvm.func`s of one block, with `scf` loops and branches, scalar
// `arith`, `math` and `kgen` ops, and LLVM's accesses and calls. Values keep
// the names that `describe` gave them. Symbols are printed as they are.

#ifndef KGEN_TARGET_C_PRINTER_H
#define KGEN_TARGET_C_PRINTER_H

#include "KGen/Target/C/Unit.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::kgen::c {

/// Each of these reports an error on an op that it cannot print.
FailureOr<std::string> print(LLVM::GlobalOp global, Unit &unit);
FailureOr<std::string> print(LLVM::LLVMFuncOp function, Unit &unit);

/// A whole file, with the module's globals and then its functions.
FailureOr<std::string> print(ModuleOp module, Language language);

} // namespace mlir::kgen::c

#endif // KGEN_TARGET_C_PRINTER_H
