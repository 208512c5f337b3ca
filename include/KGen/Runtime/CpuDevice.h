// The host as a device: an address is a pointer, and a kernel is a function
// that is called once for each block, on all cores.

#ifndef KGEN_RUNTIME_CPUDEVICE_H
#define KGEN_RUNTIME_CPUDEVICE_H

#include "KGen/Runtime/Device.h"
#include "llvm/ADT/StringMap.h"
#include <atomic>

namespace kgen {

/// Other devices whose memory is the host's derive from this one.
class CpuDevice : public Device {
public:
  CpuDevice();

  /// Takes a pointer to each argument's value. The last two are i32: the
  /// block's number and the count of blocks.
  using EntryPoint = void (*)(void **);

  /// The stack that a kernel can count on.
  static constexpr int64_t stackBytes = 4 << 20;

  /// `owner` keeps the entry points alive.
  static std::unique_ptr<Code> load(llvm::StringMap<EntryPoint> entryPoints,
                                    std::shared_ptr<void> owner);

  llvm::Error copyToDevice(Address to, const void *from,
                           int64_t bytes) override;
  llvm::Error copyToHost(void *to, Address from, int64_t bytes) override;
  llvm::Error copy(Address to, Address from, int64_t bytes) override;
  llvm::Error fill(Address to, uint8_t value, int64_t bytes) override;
  llvm::Error synchronize(Seconds timeout = defaultTimeout) override;

protected:
  llvm::Expected<Address> allocate(int64_t bytes) override;
  void release(Address address, int64_t bytes) override;

private:
  std::atomic<int64_t> allocatedBytes = 0;
};

} // namespace kgen

#endif // KGEN_RUNTIME_CPUDEVICE_H
