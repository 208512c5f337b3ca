// Fibers for the x86-64 System V calling convention.

#include "Fiber.h"
#include "KGen/Runtime/Error.h"
#include "llvm/Support/MathExtras.h"

using namespace kgen::emulator;
using llvm::sys::Memory;

llvm::Expected<StackPool> StackPool::create(size_t count, size_t bytes) {
  // An odd count of cache lines keeps the stacks' tops in different sets.
  size_t stride = llvm::alignTo(bytes, 4096) + 17 * 64;
  std::error_code error;
  StackPool pool;
  pool.memory = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
      count * stride, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  if (error)
    return badInput("no memory for the stacks of " + llvm::Twine(count) +
                    " emulated threads: " + error.message());
  for (size_t i = 1; i <= count; ++i)
    pool.giveBack(static_cast<char *>(pool.memory.base()) + i * stride);
  return pool;
}

namespace {
/// What `switchStacks` pops, lowest address first.
struct SavedRegisters {
  void *r15, *r14;
  void (*r13)(void *);
  void *r12, *rbx, *rbp;
  void (*returnAddress)();
};
} // namespace

[[gnu::naked]] static void switchStacks(void ** /*save*/, void * /*load*/) {
  asm(R"(
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
  )");
}

[[gnu::naked]] static void callBody() { asm("mov %r12, %rdi; call *%r13"); }

void Fiber::prepare(char *stackTop, void (*body)(void *), void *argument) {
  auto *saved = reinterpret_cast<SavedRegisters *>(stackTop) - 1;
  *saved = {.r13 = body, .r12 = argument, .returnAddress = callBody};
  stackPointer = saved;
}

void Fiber::switchTo(Fiber &next) {
  switchStacks(&stackPointer, next.stackPointer);
}
