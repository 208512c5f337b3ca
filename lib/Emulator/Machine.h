// The state of one running cluster, and the scheduler of its threads.
//
// A thread runs until it must wait, and those woken last run first, so warps
// drift as far apart as their barriers let them. Data on its way to an mbarrier
// arrives only when no thread can run.

#ifndef KGEN_EMULATOR_MACHINE_H
#define KGEN_EMULATOR_MACHINE_H

#include "AccumulatorBank.h"
#include "AsyncQueue.h"
#include "Fiber.h"
#include "KGen/Emulator/Emulator.h"
#include "Kernel.h"
#include "Memory.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include <array>
#include <map>
#include <random>

namespace kgen::emulator {

constexpr unsigned warpSize = 32;
constexpr unsigned warpgroupSize = 128;
constexpr uint32_t allLanes = ~0u;

class Cluster;
using WaitList = std::vector<Thread *>;

/// What the clusters of one launch share.
struct LaunchState {
  bool isOverdue() const {
    return isCancelled ||
           std::chrono::steady_clock::now() - start > options.timeout;
  }

  const Kernel &kernel;
  const KernelCall &call;
  const EmulatorOptions &options;
  const std::atomic<bool> &isCancelled;
  std::vector<uint64_t> arguments;
  StackPool stacks;
  std::minstd_rand random;
  std::chrono::steady_clock::time_point start;
};

struct Warp {
  uint32_t liveLanes = 0;
  /// The lanes that stand at a collective instruction, and with what.
  uint32_t arrivedLanes = 0;
  std::array<const Operands *, warpSize> operands{};
  std::array<uint32_t, warpSize> masks{};
  WaitList waiters;
  /// The generation of the named barrier at which it last arrived.
  uint64_t barrierGeneration = 0;
};

struct Warpgroup {
  /// The threads that stand at a collective instruction, and with what.
  const Statement *statement = nullptr;
  std::array<const Operands *, warpgroupSize> operands{};
  std::array<unsigned, warpgroupSize / warpSize> arrivalsByWarp{};
  WaitList waiters;

  unsigned registersPerThread = 0;
  AsyncQueue wgmmas;
  AccumulatorBank accumulators;
  /// The operands of the wgmma that is being issued, as [m][k] and [k][n].
  std::vector<float> a, b;
};

/// A barrier that counts threads: one of a block's sixteen, or the cluster's.
struct CountingBarrier {
  unsigned arrived = 0;
  /// Zero stands for all threads that have not exited.
  unsigned expected = 0;
  uint64_t generation = 0;
  WaitList waiters;
};

struct MBarrier {
  int64_t expected = 0, pending = 0, transactionBytes = 0;
  uint64_t phase = 0;
  WaitList waiters;
};

struct Block {
  Block(const LaunchState &launch, int64_t index);

  uint32_t getSharedBase() const { return rank << rankShift | sharedStart; }

  int64_t index;
  unsigned rank;
  unsigned liveThreads, liveWarps;
  SharedMemory memory;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  std::array<CountingBarrier, 16> barriers;
  /// By their offset in shared memory.
  std::map<uint32_t, MBarrier> mbarriers;
  unsigned tensorCopiesInFlight = 0;
  int64_t spareRegisters = 0;
  WaitList registerWaiters;
};

struct Thread {
  Thread(Cluster &cluster, Block &block, unsigned index)
      : cluster(cluster), block(block), index(index) {}

  unsigned getLane() const { return index % warpSize; }
  Warp &getWarp() const { return block.warps[index / warpSize]; }
  Warpgroup &getWarpgroup() const {
    return block.warpgroups[index / warpgroupSize];
  }

  /// Sleeps until `list` is woken. `awaited` speaks in a deadlock's report.
  void wait(WaitList &list, llvm::function_ref<std::string()> awaited);

  /// Every loop calls this, so that none starves other threads or runs forever.
  void countIteration();

  /// Lets the other threads run, those of other clusters too.
  void yield();

  [[noreturn]] void exit();

  /// Ends the launch with a message that names this thread.
  template <typename... Values>
  [[noreturn, gnu::cold, gnu::noinline]] void fault(const char *format,
                                                    Values... values) {
    abandon(llvm::formatv(format, values...));
  }

  Cluster &cluster;
  Block &block;
  unsigned index;
  /// The instruction that it is executing, if any.
  const Statement *statement = nullptr;
  char *stackTop = nullptr;

  AsyncQueue copies;
  /// A TMA store is in both: it reads its source, and later writes.
  AsyncQueue bulkReads, bulkWrites;
  uint32_t lastProxyFence = 0;
  bool needsWgmmaFence = true;
  /// The generation of the cluster's barrier at which it arrived, until it has
  /// waited.
  std::optional<uint64_t> clusterArrival;

private:
  friend class Cluster;
  [[noreturn]] void abandon(const llvm::formatv_object_base &cause);

  Fiber fiber;
  llvm::function_ref<std::string()> awaited;
  bool hasExited = false;
};

class Cluster {
public:
  Cluster(LaunchState &launch, int64_t index);

  /// Runs every thread until it yields or ends. Fails on a fault or a deadlock.
  llvm::Error advance();

  /// Empties `list`, whose threads run next in a random order.
  void wake(WaitList &list);

  /// Calls `deliver` once a thread waits for `barrier` and none can run.
  void postpone(const MBarrier &barrier, std::function<void()> deliver);

  /// Opens `barrier` if all have arrived, out of `liveThreads` by default.
  void openIfComplete(CountingBarrier &barrier, unsigned liveThreads);

  LaunchState &launch;
  std::vector<std::unique_ptr<Block>> blocks;
  CountingBarrier barrier;
  unsigned liveThreads;
  uint32_t proxyFences = 0;

private:
  friend struct Thread;
  struct Delivery {
    const MBarrier *barrier;
    std::function<void()> deliver;
  };

  void resume(Thread &thread);
  bool deliverOne();
  void retire(Thread &thread);
  std::string describeDeadlock() const;

  std::vector<Thread> threads;
  /// Those in `preempted` run when nothing else can happen.
  WaitList ready, preempted;
  std::vector<Delivery> deliveries;
  Fiber scheduler;
  uint64_t iterations = 0;
  std::optional<std::string> fault;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_MACHINE_H
