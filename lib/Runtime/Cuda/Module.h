// Kernels loaded into a context, and their launches.

#ifndef KGEN_LIB_RUNTIME_CUDA_MODULE_H
#define KGEN_LIB_RUNTIME_CUDA_MODULE_H

#include "Context.h"

namespace kgen::cuda {

/// `image` is a cubin or PTX text. Every kernel that `plan` launches is made
/// ready now, so that a launch does nothing that graph capture forbids.
llvm::Expected<std::unique_ptr<Code>>
loadModule(const Context &context, llvm::StringRef image, const Plan &plan);

} // namespace kgen::cuda

#endif // KGEN_LIB_RUNTIME_CUDA_MODULE_H
