// The two parts of the CUDA toolkit that KGen uses. Both are looked for beside
// the first ptxas on PATH, under CUDA_HOME, in NVIDIA's wheels beside KGen's
// own, or under /usr/local/cuda.

#ifndef KGEN_COMPILER_CUDATOOLKIT_H
#define KGEN_COMPILER_CUDATOOLKIT_H

#include "KGen/Compiler/Program.h"
#include "llvm/IR/Module.h"

namespace mlir::kgen {

/// The file that holds this code.
std::string getLibraryPath();

llvm::Expected<std::string> findLibdevice();

/// Its path and its version.
llvm::Expected<std::string> describePtxas();

/// Finds `file`, a path inside the toolkit.
llvm::Expected<std::string> findInToolkit(llvm::StringRef file);

/// Gives bodies to the `__nv_` functions that `module` calls. A module that
/// calls none needs no toolkit.
llvm::Error linkLibdevice(llvm::Module &module);

/// Differs for each installation of the two, and takes no time to find.
std::string identifyToolkit();

struct Cubin {
  std::string image;
  std::vector<KernelResources> kernels;
};

/// Runs ptxas. The driver and nvJitLink could assemble too, but the first needs
/// a GPU and the second ignores `setmaxnreg`.
llvm::Expected<Cubin> assemble(llvm::StringRef ptx, const Target &target);

/// Reads the output of `ptxas -v`.
std::vector<KernelResources> parseAssemblerLog(llvm::StringRef log);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_CUDATOOLKIT_H
