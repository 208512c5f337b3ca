#include "Machine.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace kgen;
using namespace kgen::emulator;
using llvm::formatv;

/// The most that ptxas can give each thread under the kernel's attributes.
static unsigned getRegistersAtLaunch(const LaunchState &launch) {
  constexpr int64_t registerFile = 65536, granule = 8;
  int64_t threads = launch.call.grid.threads *
                    launch.kernel.minBlocksPerMultiprocessor.value_or(1);
  return std::min<int64_t>(launch.kernel.maxRegisters.value_or(256),
                           llvm::alignDown(registerFile / threads, granule));
}

Block::Block(const LaunchState &launch, int64_t index)
    : index(index), rank(index % launch.call.grid.cluster),
      liveThreads(launch.call.grid.threads),
      liveWarps(llvm::divideCeil(liveThreads, warpSize)),
      memory(launch.call.grid.sharedBytes), warps(liveWarps),
      warpgroups(llvm::divideCeil(liveThreads, warpgroupSize)) {
  for (unsigned thread = 0; thread < liveThreads; ++thread)
    warps[thread / warpSize].liveLanes |= 1u << thread % warpSize;
  for (Warpgroup &warpgroup : warpgroups)
    warpgroup.registersPerThread = getRegistersAtLaunch(launch);
}

void Thread::wait(WaitList &list, llvm::function_ref<std::string()> what) {
  awaited = what;
  list.push_back(this);
  fiber.switchTo(cluster.scheduler);
}

void Thread::countIteration() {
  constexpr uint64_t timeSlice = 1 << 12;
  if (++cluster.iterations % timeSlice == 0)
    yield();
}

void Thread::yield() {
  if (cluster.launch.isOverdue())
    fault("is still in a loop after {0:f1} s",
          cluster.launch.options.timeout.count());
  wait(cluster.preempted, nullptr);
}

void Thread::exit() {
  statement = nullptr;
  cluster.retire(*this);
  fiber.switchTo(cluster.scheduler);
  llvm_unreachable("resumed a thread that has exited");
}

void Thread::abandon(const llvm::formatv_object_base &cause) {
  cluster.fault = formatv(
      "block {0}, thread {1}: {2}{3}", block.index, index,
      statement ? statement->mnemonic + ": " : std::string(), cause.str());
  fiber.switchTo(cluster.scheduler);
  llvm_unreachable("resumed a thread that has faulted");
}

Cluster::Cluster(LaunchState &launch, int64_t index) : launch(launch) {
  const Grid &grid = launch.call.grid;
  liveThreads = grid.cluster * grid.threads;
  threads.reserve(liveThreads);
  for (int64_t rank = 0; rank < grid.cluster; ++rank) {
    blocks.push_back(
        std::make_unique<Block>(launch, index * grid.cluster + rank));
    for (unsigned thread = 0; thread < grid.threads; ++thread)
      threads.emplace_back(*this, *blocks.back(), thread);
  }
  llvm::append_range(preempted, llvm::make_pointer_range(threads));
}

void Cluster::wake(WaitList &list) {
  llvm::shuffle(list.begin(), list.end(), launch.random);
  llvm::append_range(ready, list);
  list.clear();
}

void Cluster::postpone(const MBarrier &barrier, std::function<void()> deliver) {
  deliveries.push_back({&barrier, std::move(deliver)});
}

void Cluster::openIfComplete(CountingBarrier &barrier, unsigned liveThreads) {
  if (barrier.arrived == 0 ||
      barrier.arrived < (barrier.expected ? barrier.expected : liveThreads))
    return;
  barrier.arrived = 0;
  ++barrier.generation;
  wake(barrier.waiters);
}

bool Cluster::deliverOne() {
  size_t first = launch.random();
  for (size_t i = 0; i < deliveries.size(); ++i) {
    Delivery &delivery = deliveries[(first + i) % deliveries.size()];
    if (delivery.barrier->waiters.empty())
      continue;
    delivery.deliver();
    std::swap(delivery, deliveries.back());
    deliveries.pop_back();
    return true;
  }
  return false;
}

/// Shared memory ends with its block, so nothing may still be using it.
static void requireIdle(Thread &lastThread) {
  const Block &block = lastThread.block;
  if (block.tensorCopiesInFlight)
    lastThread.fault("the block exits while a TMA copy uses its shared memory; "
                     "a wait is missing");
  for (const Warpgroup &warpgroup : block.warpgroups)
    if (!warpgroup.wgmmas.isIdle())
      lastThread.fault("the block exits with a wgmma in flight; a commit or a "
                       "wait is missing");
}

void Cluster::retire(Thread &thread) {
  thread.hasExited = true;
  if (thread.bulkReads.isIdle())
    thread.bulkWrites.completeFirst(thread.bulkWrites.countIssued());

  // Those who wait for all threads no longer wait for this one.
  Block &block = thread.block;
  Warp &warp = thread.getWarp();
  warp.liveLanes &= ~(1u << thread.getLane());
  wake(warp.waiters);
  if (warp.liveLanes == 0) {
    --block.liveWarps;
    for (CountingBarrier &named : block.barriers)
      openIfComplete(named, block.liveWarps * warpSize);
  }
  barrier.arrived -= thread.clusterArrival == barrier.generation;
  openIfComplete(barrier, --liveThreads);
  if (--block.liveThreads == 0)
    requireIdle(thread);
}

void Cluster::resume(Thread &thread) {
  if (!thread.stackTop) {
    thread.stackTop = launch.stacks.take();
    auto body = [](void *argument) {
      Thread &self = *static_cast<Thread *>(argument);
      const LaunchState &launch = self.cluster.launch;
      launch.kernel.entry(&self, launch.arguments.data());
      self.exit();
    };
    thread.fiber.prepare(thread.stackTop, body, &thread);
  }
  scheduler.switchTo(thread.fiber);
  if (thread.hasExited)
    launch.stacks.giveBack(thread.stackTop);
}

std::string Cluster::describeDeadlock() const {
  auto describe = [](const Thread &thread) {
    return thread.hasExited
               ? std::string()
               : thread.statement->mnemonic + ": waits for " + thread.awaited();
  };
  constexpr unsigned maxLines = 16;
  std::string report = "deadlock";
  unsigned lines = 0;
  for (auto first = threads.begin(); first != threads.end();) {
    std::string what = describe(*first);
    auto end = std::find_if(first, threads.end(), [&](const Thread &thread) {
      return &thread.block != &first->block || describe(thread) != what;
    });
    if (!what.empty()) {
      if (++lines > maxLines)
        return report + "\n  and more";
      std::string who =
          end - first == 1
              ? formatv("thread {0}", first->index).str()
              : formatv("threads {0}-{1}", first->index, std::prev(end)->index);
      report +=
          formatv("\n  block {0}, {1}: {2}", first->block.index, who, what);
    }
    first = end;
  }
  return report;
}

llvm::Error Cluster::advance() {
  wake(preempted);
  while (liveThreads) {
    if (!ready.empty()) {
      Thread &thread = *ready.back();
      ready.pop_back();
      resume(thread);
      if (fault)
        return wrong(*fault);
    } else if (!deliverOne()) {
      return preempted.empty() ? wrong(describeDeadlock())
                               : llvm::Error::success();
    }
  }
  return llvm::Error::success();
}
