#include "WorkerPool.h"

#include "KGen/Runtime/CpuDevice.h"
#include "llvm/Support/Threading.h"
#include <atomic>
#include <mutex>
#include <pthread.h>

using namespace llvm;

namespace kgen {
namespace {

class WorkerPool {
public:
  WorkerPool() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * CpuDevice::stackBytes);
    auto start = [](void *pool) -> void * {
      static_cast<WorkerPool *>(pool)->work();
    };
    // A worker that cannot start only costs speed.
    pthread_t thread;
    for (unsigned core = 1, cores = getCoreCount(); core < cores; ++core)
      pthread_create(&thread, &attributes, start, this);
    pthread_attr_destroy(&attributes);
  }

  void run(function_ref<void()> task) {
    std::scoped_lock turn(oneCaller);
    offered = &task;
    ++round;
    round.notify_all();
    task();
    offered = nullptr;
    while (int count = busy)
      busy.wait(count);
  }

private:
  [[noreturn]] void work() {
    for (int seen = 0;;) {
      round.wait(seen);
      seen = round;
      // Counted before it looks, a worker either is waited for or finds no
      // task.
      ++busy;
      if (function_ref<void()> *task = offered)
        (*task)();
      if (--busy == 0)
        busy.notify_one();
    }
  }

  std::mutex oneCaller;
  std::atomic<function_ref<void()> *> offered = nullptr;
  std::atomic<int> round = 0;
  std::atomic<int> busy = 0;
};

} // namespace

unsigned getCoreCount() {
  return hardware_concurrency().compute_thread_count();
}

void runOnAllCores(function_ref<void()> task) {
  // Never destroyed, since the workers sleep in it until the process ends.
  static WorkerPool *const pool = new WorkerPool;
  pool->run(task);
}

} // namespace kgen
