// The two ways to run a kernel's source. Code that does not compile is bad
// input, with the compiler's own words.

#ifndef KGEN_LIFT_RUN_COMPILERS_H
#define KGEN_LIFT_RUN_COMPILERS_H

#include "../Kernel.h"
#include "KGen/Runtime/ForeignKernel.h"

namespace kgen::lift {

/// With NVRTC, which is loaded from the toolkit on first use.
llvm::Expected<ForeignKernel> compileForGpu(const Kernel &kernel,
                                            GpuDevice &device);

/// As C++, with clang++. It runs on one core, in the caller's memory.
llvm::Expected<ForeignKernel> compileForHost(const Kernel &kernel);

/// The source with the line numbers that it had, and only the `#include`s whose
/// header `isKept`.
std::string dropIncludes(llvm::StringRef source,
                         llvm::function_ref<bool(llvm::StringRef)> isKept);

/// C++ that does not compile unless the kernel takes `kernel.parameters`.
std::string writeSignatureCheck(const Kernel &kernel);

} // namespace kgen::lift

#endif // KGEN_LIFT_RUN_COMPILERS_H
