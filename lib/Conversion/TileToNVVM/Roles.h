// The protocol between a kernel's producer and its consumers.
//
// Each slot of a ring has two mbarriers, "filled" and "free". A role counts the
// slots that it has taken; the count gives the slot, and the parity of the
// phase to wait for.

#ifndef KGEN_CONVERSION_TILETONVVM_ROLES_H
#define KGEN_CONVERSION_TILETONVVM_ROLES_H

#include "Lowerings.h"

namespace mlir::kgen::tile {

class Roles {
public:
  Roles(RolesOp op, Thread &thread);

  /// Emits the set-up and both roles; `lowerBlock` emits the ops of one.
  void emit(function_ref<void(Block &)> lowerBlock);

  void lower(AcquireOp acquire);
  void lower(ReleaseOp release);
  void lower(SkipOp skip);
  void lower(CopyAsyncOp copy);
  void lower(GatherAsyncOp gather);
  void lower(StoreAsyncOp store);
  void lower(ExchangeOp exchange);
  void lower(ConsumerIdOp id);
  void lower(PassTurnOp pass);
  void lower(AwaitTurnOp await);

private:
  struct Ring {
    RingOp op;
    /// Offsets into shared memory.
    int64_t slots, filled, free;
    /// What TMA brings for every slot.
    int64_t copiedBytes;
    /// Whether threads fill it by their own stores, and by `cp.async`.
    bool isStashed, isGathered;
    /// Counters: the slots taken, and how many of them are not released yet.
    Value taken, held;
  };

  void addRing(RingOp op);
  void initBarriers();
  void syncGroup();
  int64_t claimStaging();
  void enterRole(int64_t registers, int64_t teamSize);
  bool isProducer(Operation *user) {
    return op.getProducer().isAncestor(user->getParentRegion());
  }
  /// Whether this thread is the producer's first; null if it has no other.
  Value isIssuer();
  Integer getWarpgroup() { return thread.getWarp() / 4; }
  Integer read(Value counter);
  void add(Value counter, int64_t amount);
  Value getBarrier(const Ring &ring, int64_t barriers, Integer count);
  /// How many threads finish reading a slot at once.
  int64_t getReaderThreads() {
    return op.getSynchronous() ? kWarpSize : kWarpgroupSize;
  }
  void awaitPhase(Value barrier, Value parity);
  void signalFree(const Ring &ring, Value barrier);

  RolesOp op;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  int64_t cluster, consumers, producerThreads;
  int64_t staging = -1;
  /// Whether results are staged where the rings are.
  bool reusesRings;
  llvm::MapVector<Value, Ring> rings;
  /// The barrier that a copy into each of the producer's matrices completes on.
  DenseMap<Value, Value> landings;
};

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETONVVM_ROLES_H
