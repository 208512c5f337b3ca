// From LLVM IR to machine code.

#ifndef KGEN_COMPILER_CODEGEN_H
#define KGEN_COMPILER_CODEGEN_H

#include "KGen/Target/Target.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::kgen {

/// Registers the host and NVPTX with LLVM, once.
void initializeBackEnds();

/// The host with all its features, or the GPU that `target` names.
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const Target &target);

/// Runs LLVM's O3, but for the vectorisers: kernels come vectorised.
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

/// An object file for the host, and PTX for a GPU.
std::string generateCode(llvm::Module &module, llvm::TargetMachine &machine);

/// The processor and the features that code for the CPU is made for.
std::string identifyHost();

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CODEGEN_H
