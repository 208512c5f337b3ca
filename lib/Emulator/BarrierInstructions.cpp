// Instructions that make threads wait for each other: named barriers, the
// cluster's barrier, mbarriers, fences and the register budget.

#include "Collective.h"
#include "Instructions.h"

using namespace kgen;
using namespace kgen::emulator;
using llvm::formatv;

//===----------------------------------------------------------------------===//
// Barriers that count threads
//===----------------------------------------------------------------------===//

/// A warp arrives as a whole, however many of its lanes have exited.
static void arriveAsWarp(Thread &thread, CountingBarrier &barrier,
                         unsigned expected) {
  if (expected % warpSize)
    thread.fault("a count of {0} threads is no multiple of 32", expected);
  unsigned all = thread.block.liveWarps * warpSize;
  auto resolve = [&](unsigned count) { return count ? count : all; };
  if (barrier.arrived && resolve(barrier.expected) != resolve(expected))
    thread.fault("expects {0} threads at a barrier where others expect {1}",
                 resolve(expected), resolve(barrier.expected));
  barrier.expected = expected;
  barrier.arrived += warpSize;
  thread.cluster.openIfComplete(barrier, all);
}

static Semantics decodeNamedBarrier(const Statement &statement) {
  bool waits = statement.has("sync"), hasCount = statement.hasShape({1, 1});
  if (!statement.hasShape({1}) || !(waits || statement.has("arrive")))
    return nullptr;
  return [=](Thread &thread, const Operands &operands) {
    Block &block = thread.block;
    unsigned id = operands.get(0), expected = hasCount ? operands.get(1) : 0;
    if (id >= block.barriers.size())
      thread.fault("there is no barrier {0}; the last is 15", id);
    CountingBarrier &barrier = block.barriers[id];
    Warp &warp = thread.getWarp();
    meetLanes(thread, operands, allLanes, [&](Participants, uint32_t) {
      warp.barrierGeneration = barrier.generation;
      arriveAsWarp(thread, barrier, expected);
    });
    if (waits && barrier.generation == warp.barrierGeneration)
      thread.wait(barrier.waiters, [&] {
        return formatv("barrier {0}, which has {1} of {2} threads", id,
                       barrier.arrived,
                       expected ? expected : block.liveWarps * warpSize);
      });
  };
}

static Semantics decodeClusterArrive(const Statement &) {
  return [](Thread &thread, const Operands &) {
    if (thread.clusterArrival)
      thread.fault("arrives twice with no wait in between");
    Cluster &cluster = thread.cluster;
    thread.clusterArrival = cluster.barrier.generation;
    ++cluster.barrier.arrived;
    cluster.openIfComplete(cluster.barrier, cluster.liveThreads);
  };
}

static Semantics decodeClusterWait(const Statement &) {
  return [](Thread &thread, const Operands &) {
    if (!thread.clusterArrival)
      thread.fault("waits without having arrived");
    Cluster &cluster = thread.cluster;
    if (thread.clusterArrival == cluster.barrier.generation)
      thread.wait(cluster.barrier.waiters, [&] {
        return formatv("the cluster's barrier, which has {0} of {1} threads",
                       cluster.barrier.arrived, cluster.liveThreads);
      });
    thread.clusterArrival.reset();
  };
}

//===----------------------------------------------------------------------===//
// mbarriers
//===----------------------------------------------------------------------===//

/// What an mbarrier's eight bytes hold, so that a store over it shows.
constexpr uint64_t mbarrierMark = 0xfff8ba22ffc0ba22;
constexpr int64_t maxMBarrierCount = (1 << 20) - 1;

static uint64_t &getMark(Thread &thread, uint32_t address) {
  return *reinterpret_cast<uint64_t *>(
      getOwner(thread, address)
          .memory.locate(thread, getOffset(address), 8, 8));
}

MBarrier &emulator::getMBarrier(Thread &thread, uint32_t address) {
  Block &owner = getOwner(thread, address);
  if (getMark(thread, address) != mbarrierMark)
    thread.fault("{0} of block {1} holds no mbarrier: it is not initialised "
                 "yet, or was overwritten",
                 describeShared(address), owner.index);
  return owner.mbarriers[getOffset(address)];
}

void emulator::advanceIfComplete(Thread &thread, MBarrier &barrier) {
  if (barrier.pending || barrier.transactionBytes)
    return;
  barrier.pending = barrier.expected;
  ++barrier.phase;
  thread.cluster.wake(barrier.waiters);
}

static void requireOwn(Thread &thread, uint32_t address) {
  if (&getOwner(thread, address) != &thread.block)
    thread.fault("works only on its own block's mbarriers");
}

static Semantics decodeInit(const Statement &statement) {
  if (!statement.hasShape({1, 1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    uint32_t address = operands.get(0), count = operands.get(1);
    if (count < 1 || count > maxMBarrierCount)
      thread.fault("a count of {0} is not in [1, 2^20)", count);
    requireOwn(thread, address);
    getMark(thread, address) = mbarrierMark;
    MBarrier &barrier = getMBarrier(thread, address);
    if (!barrier.waiters.empty())
      thread.fault("initialises an mbarrier that others wait for");
    barrier = {.expected = count, .pending = count};
  };
}

static Semantics decodeInvalidate(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    getMark(thread, operands.get(0)) = uint64_t(poisonByte);
  };
}

static void expectBytes(Thread &thread, MBarrier &barrier, uint32_t bytes) {
  barrier.transactionBytes += bytes;
  if (barrier.transactionBytes > maxMBarrierCount)
    thread.fault("expects {0} bytes, but an mbarrier counts below 2^20",
                 barrier.transactionBytes);
}

static Semantics decodeExpect(const Statement &statement) {
  if (!statement.hasShape({1, 1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    MBarrier &barrier = getMBarrier(thread, operands.get(0));
    expectBytes(thread, barrier, operands.get(1));
    advanceIfComplete(thread, barrier);
  };
}

static Semantics decodeArrive(const Statement &statement) {
  bool expects = statement.has("expect_tx") || statement.has("expect");
  bool hasCount = statement.hasShape({1, 1, 1});
  if (!statement.hasShape({1, 1}) || (expects && !hasCount) ||
      llvm::StringRef(statement.mnemonic).contains("drop"))
    return nullptr;
  return [=](Thread &thread, const Operands &operands) {
    uint32_t address = operands.get(1);
    MBarrier &barrier = getMBarrier(thread, address);
    uint32_t count = hasCount && !expects ? operands.get(2) : 1;
    if (count > barrier.pending)
      thread.fault("one arrival too many at the mbarrier at {0}, whose phase "
                   "{1} lacks {2} arrivals and {3} bytes",
                   describeShared(address), barrier.phase, barrier.pending,
                   barrier.transactionBytes);
    if (expects)
      expectBytes(thread, barrier, operands.get(2));
    barrier.pending -= count;
    operands.set(0, 0, barrier.phase);
    advanceIfComplete(thread, barrier);
  };
}

/// `try_wait` may block for a while; here it does until it succeeds, and so
/// does `test_wait`, which is only ever looped on. The state that an arrival
/// returns is its phase, so both forms compare a parity.
static Semantics decodeTryWait(const Statement &statement) {
  if (!statement.hasShape({1, 1, 1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    uint32_t address = operands.get(1), parity = operands.get(2) & 1;
    requireOwn(thread, address);
    MBarrier &barrier = getMBarrier(thread, address);
    while (barrier.phase % 2 == parity)
      thread.wait(barrier.waiters, [&] {
        return formatv("parity {0} of the mbarrier at {1}, whose phase {2} "
                       "lacks {3} of {4} arrivals and {5} bytes",
                       parity, describeShared(address), barrier.phase,
                       barrier.pending, barrier.expected,
                       barrier.transactionBytes);
      });
    operands.set(0, 0, true);
  };
}

//===----------------------------------------------------------------------===//
// Fences and registers
//===----------------------------------------------------------------------===//

static Semantics decodeProxyFence(const Statement &statement) {
  if (statement.has("global"))
    return decodeNoOp(statement);
  return [](Thread &thread, const Operands &) {
    thread.lastProxyFence = ++thread.cluster.proxyFences;
  };
}

static void resizeRegisters(Thread &thread, unsigned count) {
  Block &block = thread.block;
  unsigned &current = thread.getWarpgroup().registersPerThread;
  int64_t needed = (int64_t(count) - current) * warpgroupSize;
  while (needed > block.spareRegisters)
    thread.wait(block.registerWaiters, [&] {
      return formatv("{0} registers, to go from {1} to {2} a thread, but the "
                     "block has {3} to spare",
                     needed, current, count, block.spareRegisters);
    });
  block.spareRegisters -= needed;
  current = count;
  thread.cluster.wake(block.registerWaiters);
}

static Semantics decodeSetMaxRegisters(const Statement &statement) {
  if (!statement.hasShape({1}))
    return nullptr;
  return [](Thread &thread, const Operands &operands) {
    unsigned count = operands.get(0);
    if (count < 24 || count > 256 || count % 8)
      thread.fault("{0} is no multiple of 8 in [24, 256]", count);
    meetWarpgroup(thread, operands,
                  [&](Participants) { resizeRegisters(thread, count); });
  };
}

llvm::ArrayRef<Family> emulator::getBarrierFamilies() {
  static constexpr Family families[] = {
      {"barrier.cluster.arrive", decodeClusterArrive},
      {"barrier.cluster.wait", decodeClusterWait},
      {"barrier", decodeNamedBarrier},
      {"bar", decodeNamedBarrier},
      {"mbarrier.init", decodeInit},
      {"mbarrier.inval", decodeInvalidate},
      {"mbarrier.expect.tx", decodeExpect},
      {"mbarrier.arrive", decodeArrive},
      {"mbarrier.try.wait", decodeTryWait},
      {"mbarrier.test.wait", decodeTryWait},
      {"fence.proxy.async", decodeProxyFence},
      {"fence", decodeNoOp},
      {"membar", decodeNoOp},
      // Launches never overlap here.
      {"griddepcontrol", decodeNoOp},
      {"setmaxnreg", decodeSetMaxRegisters},
  };
  return families;
}
