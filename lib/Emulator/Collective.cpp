#include "Collective.h"
#include <bit>

using namespace kgen;
using namespace kgen::emulator;

/// Whether `lanes` all stand at an instruction with this thread's mask.
static bool haveMet(Thread &thread, uint32_t lanes) {
  const Warp &warp = thread.getWarp();
  if (lanes & ~warp.arrivedLanes)
    return false;
  for (; lanes; lanes &= lanes - 1) {
    unsigned lane = std::countr_zero(lanes);
    if (warp.masks[lane] != warp.masks[thread.getLane()])
      return false;
    // Only `.aligned` demands the very same statement.
    const Statement &theirs = warp.operands[lane]->statement;
    if (&theirs != thread.statement &&
        (theirs.mnemonic != thread.statement->mnemonic ||
         theirs.has("aligned")))
      thread.fault("the warp has diverged: lane {0} is at another statement, "
                   "a {1}",
                   lane, theirs.mnemonic);
  }
  return true;
}

void emulator::meetLanes(
    Thread &thread, const Operands &operands, uint32_t mask,
    llvm::function_ref<void(Participants, uint32_t)> action) {
  Warp &warp = thread.getWarp();
  unsigned lane = thread.getLane();
  if (!(mask >> lane & 1))
    thread.fault("lane {0} is not in its own mask {1:x}", lane, mask);
  warp.operands[lane] = &operands;
  warp.masks[lane] = mask;
  warp.arrivedLanes |= 1u << lane;
  while (warp.arrivedLanes >> lane & 1) {
    uint32_t lanes = mask & warp.liveLanes;
    if (haveMet(thread, lanes)) {
      action(warp.operands, lanes);
      warp.arrivedLanes &= ~lanes;
      thread.cluster.wake(warp.waiters);
      return;
    }
    thread.wait(warp.waiters, [&] {
      return llvm::formatv("the lanes {0:x} of its warp",
                           lanes & ~warp.arrivedLanes);
    });
  }
}

void emulator::meetWarp(Thread &thread, const Operands &operands,
                        llvm::function_ref<void(Participants)> action) {
  meetLanes(thread, operands, allLanes, [&](Participants all, uint32_t lanes) {
    if (lanes != allLanes)
      thread.fault("needs a whole warp, but has only the lanes {0:x}", lanes);
    action(all);
  });
}

void emulator::meetWarpgroup(Thread &thread, const Operands &operands,
                             llvm::function_ref<void(Participants)> action,
                             llvm::function_ref<void()> begin) {
  Warpgroup &group = thread.getWarpgroup();
  if (group.statement && group.statement != &operands.statement)
    thread.fault("the warpgroup has diverged: others are at another "
                 "statement, a {0}",
                 group.statement->mnemonic);
  group.statement = &operands.statement;
  unsigned member = thread.index % warpgroupSize;
  group.operands[member] = &operands;

  if (++group.arrivalsByWarp[member / warpSize] == warpSize && begin &&
      llvm::count(group.arrivalsByWarp, warpSize) == 1)
    begin();
  if (group.waiters.size() + 1 < warpgroupSize)
    return thread.wait(group.waiters, [&] {
      return llvm::formatv("its warpgroup, of which {0} threads have come",
                           group.waiters.size());
    });
  action(group.operands);
  group.statement = nullptr;
  group.arrivalsByWarp = {};
  thread.cluster.wake(group.waiters);
}
