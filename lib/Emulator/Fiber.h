// Cooperative stacks. `swapcontext` would make a system call at each switch,
// and a shuffle is 32 switches.

#ifndef KGEN_EMULATOR_FIBER_H
#define KGEN_EMULATOR_FIBER_H

#include "llvm/Support/Error.h"
#include "llvm/Support/Memory.h"
#include <vector>

namespace kgen::emulator {

/// Hands out the most recently used stack first, so that threads which never
/// wait all run on one.
class StackPool {
public:
  static llvm::Expected<StackPool> create(size_t count, size_t bytes);

  /// Returns the top of a stack.
  char *take() {
    char *top = unused.back();
    unused.pop_back();
    return top;
  }
  void giveBack(char *top) { unused.push_back(top); }

private:
  llvm::sys::OwningMemoryBlock memory;
  std::vector<char *> unused;
};

/// A place at which execution was left.
class Fiber {
public:
  /// Makes the next switch to this fiber call `body`, which must not return.
  void prepare(char *stackTop, void (*body)(void *), void *argument);

  /// Saves the caller in this fiber, and continues `next`.
  void switchTo(Fiber &next);

private:
  void *stackPointer = nullptr;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_FIBER_H
