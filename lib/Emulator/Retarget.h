#ifndef KGEN_EMULATOR_RETARGET_H
#define KGEN_EMULATOR_RETARGET_H

#include "Kernel.h"
#include "llvm/IR/Function.h"

namespace kgen::emulator {

/// Replaces the GPU's instructions in `function` with snippets, which it adds
/// to `kernel`, and puts a check before each access to memory. The function's
/// first argument is its `Thread`; its entry block is left unchecked.
llvm::Error retarget(llvm::Function &function, Kernel &kernel);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_RETARGET_H
