// CPU kernels, linked into this process.

#ifndef KGEN_COMPILER_CPUJIT_H
#define KGEN_COMPILER_CPUJIT_H

#include "KGen/Compiler/Program.h"
#include "llvm/IR/Module.h"

namespace mlir::kgen {

/// Gives each kernel of `plan` a `CpuDevice::EntryPoint`, and hides the kernel.
void addEntryPoints(llvm::Module &module, const ::kgen::Plan &plan);

/// Links the object file of a module that has entry points.
llvm::Expected<std::unique_ptr<::kgen::Code>>
loadObject(llvm::StringRef object, const ::kgen::Plan &plan);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CPUJIT_H
