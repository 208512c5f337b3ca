// CPU kernels, linked into this process.

#ifndef KGEN_COMPILER_CPUJIT_H
#define KGEN_COMPILER_CPUJIT_H

#include "KGen/Compiler/Program.h"
#include "llvm/IR/Module.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::kgen {

/// Gives each kernel of `plan` a `CpuDevice::EntryPoint`, and hides the kernel.
void addEntryPoints(llvm::Module &module, const ::kgen::Plan &plan);

/// Links the object file of a module that has entry points. `define` adds
/// whatever else it calls, beyond the C library.
llvm::Expected<std::unique_ptr<::kgen::Code>>
loadObject(llvm::StringRef object, const ::kgen::Plan &plan,
           llvm::function_ref<llvm::Error(llvm::orc::LLJIT &)> define = {});

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CPUJIT_H
