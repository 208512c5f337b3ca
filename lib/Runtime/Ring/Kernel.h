// The device's end of a ring: its memory, its code and its launches.

#ifndef KGEN_RUNTIME_RING_KERNEL_H
#define KGEN_RUNTIME_RING_KERNEL_H

#include "KGen/Runtime/Ring.h"

namespace kgen::ring {

/// Only `isRunning`, `askToLeave` and the getters may be called concurrently.
class Kernel {
public:
  /// Loads and allocates all that the ring will need, since either might wait
  /// for an idle device. `plan` must outlive the result.
  static llvm::Expected<std::unique_ptr<Kernel>>
  create(const RingPlan &plan, std::unique_ptr<Device> device,
         Ring::Loader load, llvm::ArrayRef<TensorView> resident,
         const RingOptions &options);
  ~Kernel();

  int64_t getCapacity() const { return capacity; }
  int64_t getBlocks() const { return plan.launches.front().grid.blocks; }
  int64_t countLaunches() const { return launches; }
  char *getRequests() const { return getPointer<char>(RingInput::Requests); }
  char *getReplies() const { return getPointer<char>(RingInput::Replies); }

  /// The kernel must not be running.
  llvm::Error start();
  bool isRunning() const;
  /// A plain store, since a call of the driver might wait for this very kernel.
  void askToLeave();
  /// Fails if the kernel has faulted.
  llvm::Error check() { return device->isIdle().takeError(); }

  /// The kernel must not be running.
  llvm::Error readState(llvm::StringRef name, llvm::MutableArrayRef<char> to);

private:
  Kernel(const RingPlan &ring, std::unique_ptr<Device> device);

  size_t getIndex(RingInput input) const {
    return layout.signature.inputs.size() + size_t(input);
  }
  template <typename Pointee>
  Pointee *getPointer(RingInput input) const {
    return reinterpret_cast<Pointee *>(inputs[getIndex(input)]);
  }

  llvm::Error chooseCapacity(int64_t asked);
  llvm::Error chooseBlocks(int64_t asked, int64_t least);
  llvm::Expected<Address> allocate(int64_t bytes, bool isMapped = false);
  llvm::Error bindQueue();
  llvm::Expected<uint64_t> bindInput(const TensorSpec &spec,
                                     llvm::ArrayRef<TensorView> resident);
  llvm::Error bindTensors(llvm::ArrayRef<TensorView> resident);

  const RingLayout &layout;
  Plan plan;
  std::unique_ptr<Device> device;
  std::unique_ptr<Code> code;
  std::vector<Buffer> buffers;
  /// The plan's bindings.
  int64_t capacity = 0;
  std::vector<uint64_t> inputs;
  std::vector<Address> outputs;
  Address workspace = 0;
  std::atomic<int64_t> launches = 0;
};

} // namespace kgen::ring

#endif // KGEN_RUNTIME_RING_KERNEL_H
