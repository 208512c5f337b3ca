// A kernel that stays on the device and answers messages from a queue. Every
// function may be called from any thread.

#ifndef KGEN_RUNTIME_RING_H
#define KGEN_RUNTIME_RING_H

#include "KGen/Runtime/Device.h"
#include "KGen/Runtime/RingLayout.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace kgen {

/// All of a compiled ring but its code.
struct RingPlan {
  std::string name;
  RingLayout layout;
  /// One launch, whose grid has as many blocks as the ring can use.
  Plan plan;
  /// The code is right only if at least so many blocks run at once.
  int64_t leastBlocks = 1;
};

struct RingOptions {
  using Seconds = Device::Seconds;
  enum class WhenFull { Block, Reject, Drop };

  /// How many messages may have been sent and not yet received. 0 stands for
  /// 256, or for as many as fit 64 MiB, but at least 2.
  int64_t capacity = 0;
  WhenFull whenFull = WhenFull::Block;
  /// A persistent kernel ignores `idleTime` and `stayTime`. Whatever waits for
  /// the whole device, as PyTorch often does, then waits for its deactivation.
  bool isPersistent = false;
  /// The kernel leaves after so long without a message, and so long after its
  /// launch. It is launched again when there is a message.
  Seconds idleTime{2e-3};
  Seconds stayTime{50e-3};
  /// The ring fails if messages wait for so long, and none is answered.
  Seconds stallTime{10};
  /// 0 stands for as many as are useful and fit the device.
  int64_t blocks = 0;
};

/// The last two are final.
enum class RingState { Active, Inactive, Terminated, Failed };

struct RingStatus {
  std::string name;
  RingState state = RingState::Active;
  /// Why the ring has failed.
  std::string fault;
  /// Whether the kernel is on the device now.
  bool isRunning = false;
  int64_t blocks = 0, capacity = 0, launches = 0;
  /// Every message that is sent is pending until the kernel has processed it.
  int64_t pending = 0, processed = 0, received = 0;
  /// Messages that found the queue full.
  int64_t dropped = 0, rejected = 0;
  Device::Seconds uptime{};
  /// Processed messages for each second of uptime.
  double throughput = 0;
  /// Percentiles of the time from sending to receiving, to within 2%.
  Device::Seconds p50{}, p90{}, p99{};
};

namespace ring {
class Kernel;
class Queue;
} // namespace ring

class Ring {
public:
  using Seconds = Device::Seconds;
  /// Numbers messages from 0, in the order in which they are processed.
  using Ticket = int64_t;
  using Loader =
      llvm::function_ref<llvm::Expected<std::unique_ptr<Code>>(Device &)>;

  /// Starts an active ring. It takes over `device`, whose stream it occupies,
  /// and copies the resident inputs and the first state from `resident`.
  static llvm::Expected<std::unique_ptr<Ring>>
  launch(RingPlan plan, std::unique_ptr<Device> device, Loader load,
         llvm::ArrayRef<TensorView> resident, const RingOptions &options = {});

  /// Terminates the ring, as the end of the process does too.
  ~Ring();

  /// The rings of this process that have not been terminated.
  static std::vector<RingStatus> list();

  const RingLayout &getLayout() const { return plan.layout; }
  RingStatus getStatus() const;

  /// An inactive ring is off the device. It takes messages, which wait.
  llvm::Error activate();
  llvm::Error deactivate();
  /// Abandons the pending messages. Any later use but `getStatus` is an error.
  void terminate();

  /// Gives nothing if the queue is full and the message is dropped, or if it is
  /// still full after `timeout`. A rejection is bad input.
  llvm::Expected<std::optional<Ticket>>
  send(llvm::ArrayRef<char> request, Seconds timeout = Device::defaultTimeout);

  /// Gives nothing if the queue is full, whatever the options say.
  llvm::Expected<std::optional<Ticket>> trySend(llvm::ArrayRef<char> request);

  /// Takes the reply to `ticket`, or else the oldest that no one has taken.
  /// Gives its ticket, or nothing after `timeout`.
  llvm::Expected<std::optional<Ticket>>
  receive(llvm::MutableArrayRef<char> reply,
          std::optional<Ticket> ticket = std::nullopt,
          Seconds timeout = Device::defaultTimeout);

  /// Copies a tensor that is updated in place, between two messages.
  llvm::Error readState(llvm::StringRef name, llvm::MutableArrayRef<char> to);

private:
  class Pause;
  using Clock = std::chrono::steady_clock;

  Ring(RingPlan plan, const RingOptions &options);

  llvm::Error checkUsable() const;
  void wake();
  void watch();
  /// These need `mutex`.
  void startIfNeeded();
  void stop();
  /// Does nothing on success.
  void fail(llvm::Error error);
  void failIfStuck(Seconds silence);

  const RingPlan plan;
  const RingOptions options;
  std::unique_ptr<ring::Kernel> kernel;
  std::unique_ptr<ring::Queue> queue;

  /// Whoever holds it decides whether the kernel runs.
  std::mutex mutex;
  std::atomic<RingState> state = RingState::Active;
  /// Each is written once, before `state` says so.
  std::string fault;
  Clock::time_point start = Clock::now(), end;
  std::atomic<int64_t> dropped = 0, rejected = 0;

  std::condition_variable terminated;
  std::thread watchdog;
};

} // namespace kgen

#endif // KGEN_RUNTIME_RING_H
