#ifndef KGEN_EMULATOR_JIT_H
#define KGEN_EMULATOR_JIT_H

#include "Kernel.h"
#include <memory>

namespace kgen::emulator {

struct CompiledKernels {
  std::deque<Kernel> kernels;
  /// Keeps their entries alive.
  std::shared_ptr<void> code;
};

llvm::Expected<CompiledKernels> compileKernels(llvm::StringRef bitcode);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_JIT_H
