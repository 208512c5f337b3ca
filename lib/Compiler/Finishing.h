// From a lowered module to LLVM IR.

#ifndef KGEN_COMPILER_FINISHING_H
#define KGEN_COMPILER_FINISHING_H

#include "KGen/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/IR/Module.h"

namespace mlir::kgen {

/// Runs the finishing passes on `lowered`, and translates its kernels. Returns
/// null after a diagnostic.
std::unique_ptr<llvm::Module> finish(ModuleOp lowered, const Target &target,
                                     llvm::LLVMContext &context);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_FINISHING_H
