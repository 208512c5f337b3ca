// The threads that run CPU kernels.
//
// LLVM's pools do not serve here. Their workers call malloc, which reserves
// 64 MiB of address space for each; they abort when a thread cannot start; and
// they wait forever in a forked child, such as a PyTorch data loader.

#ifndef KGEN_LIB_RUNTIME_WORKERPOOL_H
#define KGEN_LIB_RUNTIME_WORKERPOOL_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace kgen {

/// The cores that this process may use.
unsigned getCoreCount();

/// Runs `task` on this thread, and on each other core that wakes before it is
/// done here. So `task` must take its work from a shared supply.
void runOnAllCores(llvm::function_ref<void()> task);

} // namespace kgen

#endif // KGEN_LIB_RUNTIME_WORKERPOOL_H
