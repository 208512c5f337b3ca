// A ring's threads, as the code that they all run sees them.

#ifndef KGEN_DIALECT_RING_TRANSFORMS_CREW_H
#define KGEN_DIALECT_RING_TRANSFORMS_CREW_H

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Ring/IR/RingOps.h"

namespace mlir::kgen::ring {

/// An integer of one thread's, which LLVM will keep in a register.
class Variable {
public:
  Variable(ImplicitLocOpBuilder &builder, StringRef name, Value first);

  Integer get() const;
  void set(Value value) const;

private:
  ImplicitLocOpBuilder &builder;
  Type type;
  Value memory;
};

class Crew {
public:
  /// Starts at the entry of the function that holds `serve`.
  explicit Crew(ServeOp serve);

  Integer wrap(Value value) { return {builder, value}; }
  Integer i32(int64_t constant) { return {builder, constant, 32}; }

  Value advance(Value pointer, Value bytes);
  Value advance(Value pointer, int64_t bytes);
  Integer load(Value pointer, unsigned width);

  /// These two reach the host, past every cache of the GPU, and order nothing.
  Integer loadMapped(Value pointer);
  void
  storeMapped(Value word, Value pointer,
              LLVM::AtomicOrdering ordering = LLVM::AtomicOrdering::monotonic);

  void when(Value condition, function_ref<void()> body);
  /// Gives zero unless `condition`.
  Value valueIf(Value condition, Type type, function_ref<Value()> compute);
  void repeatWhile(function_ref<Value()> condition, function_ref<void()> body);
  void forEach(Value first, int64_t end, Value step,
               function_ref<void(Integer)> body);

  Integer isFirstBlock() { return block.equals(0); }
  Integer isFirstThread() { return thread.equals(0); }

  void syncBlock();
  void syncGrid();
  /// Like `syncGrid`, and tells every thread whether the first block's first
  /// thread `leaves`. If so, it waits for no one else, and must be the last.
  /// `flag` is a word of shared memory.
  Integer syncGridOrLeave(Value leaves, Value flag);

  ImplicitLocOpBuilder builder;
  const int64_t threads;
  /// Whether there is only one block.
  const bool isAlone;
  /// The first is an i32, and the others are i64.
  Integer thread, block, blocks;

private:
  Integer arriveAndWait(Value amount);

  Value arrivals;
  /// The count of arrivals that completed the last barrier.
  Variable expected;
};

} // namespace mlir::kgen::ring

#endif // KGEN_DIALECT_RING_TRANSFORMS_CREW_H
