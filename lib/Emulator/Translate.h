#ifndef KGEN_EMULATOR_TRANSLATE_H
#define KGEN_EMULATOR_TRANSLATE_H

#include "Kernel.h"
#include "llvm/IR/Module.h"

namespace kgen::emulator {

/// Turns each kernel of an NVPTX module into a host function of the same name
/// that runs one thread. The kernels that it returns have no entry yet.
llvm::Expected<std::deque<Kernel>> translateForHost(llvm::Module &module);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_TRANSLATE_H
