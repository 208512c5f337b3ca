#include "KGen/Runtime/CpuDevice.h"

#include "KGen/Runtime/Error.h"
#include "WorkerPool.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include <cstdlib>
#include <unistd.h>

using namespace llvm;

namespace kgen {
namespace {

class CpuCode : public Code {
public:
  CpuCode(StringMap<CpuDevice::EntryPoint> entryPoints,
          std::shared_ptr<void> owner)
      : entryPoints(std::move(entryPoints)), owner(std::move(owner)) {}

  Error launch(const KernelCall &call, Stream) const override {
    CpuDevice::EntryPoint entryPoint = entryPoints.lookup(call.kernel);
    if (!entryPoint)
      return badInput("there is no kernel named '" + call.kernel + "'");
    if (call.grid.blocks > INT32_MAX)
      return badInput("kernel '" + call.kernel + "' has too many blocks");

    SmallVector<uint64_t> values;
    for (const Argument &argument : call.arguments) {
      if (std::holds_alternative<TensorMap>(argument))
        return badInput("kernel '" + call.kernel +
                        "' takes a tensor map, which the CPU cannot use");
      values.push_back(std::get<uint64_t>(argument));
    }

    std::atomic<int64_t> nextBlock = 0;
    auto runBlocks = [&] {
      int64_t block = 0, blocks = call.grid.blocks;
      SmallVector<void *, 64> pointers(make_pointer_range(values));
      pointers.append({&block, &blocks});
      while ((block = nextBlock++) < blocks)
        entryPoint(pointers.data());
    };
    if (call.grid.blocks == 1)
      runBlocks();
    else
      runOnAllCores(runBlocks);
    return Error::success();
  }

private:
  StringMap<CpuDevice::EntryPoint> entryPoints;
  std::shared_ptr<void> owner;
};

} // namespace

/// The machine's memory, or its container's share: past that, an allocation
/// succeeds, and the process is killed when it uses it.
static int64_t getMemoryBytes() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  auto file = MemoryBuffer::getFileAsStream("/sys/fs/cgroup/memory.max");
  int64_t limit = 0;
  if (file && !(*file)->getBuffer().trim().getAsInteger(10, limit))
    return std::min(bytes, limit);
  return bytes;
}

static char *getPointer(Address address) {
  return reinterpret_cast<char *>(address);
}

CpuDevice::CpuDevice()
    : Device({.name = "CPU",
              .processors = getCoreCount(),
              .memoryBytes = getMemoryBytes()}) {}

std::unique_ptr<Code> CpuDevice::load(StringMap<EntryPoint> entryPoints,
                                      std::shared_ptr<void> owner) {
  return std::make_unique<CpuCode>(std::move(entryPoints), std::move(owner));
}

Error CpuDevice::copyToDevice(Address to, const void *from, int64_t bytes) {
  return copy(to, reinterpret_cast<Address>(from), bytes);
}

Error CpuDevice::copyToHost(void *to, Address from, int64_t bytes) {
  return copy(reinterpret_cast<Address>(to), from, bytes);
}

Error CpuDevice::copy(Address to, Address from, int64_t bytes) {
  std::copy_n(getPointer(from), bytes, getPointer(to));
  return Error::success();
}

Error CpuDevice::fill(Address to, uint8_t value, int64_t bytes) {
  std::fill_n(getPointer(to), bytes, char(value));
  return Error::success();
}

Error CpuDevice::synchronize(Seconds) { return Error::success(); }

Expected<Address> CpuDevice::allocate(int64_t bytes) {
  int64_t inUse = allocatedBytes.fetch_add(bytes);
  if (inUse + bytes <= facts.memoryBytes)
    if (void *memory = std::aligned_alloc(bufferAlignment,
                                          alignTo(bytes, bufferAlignment)))
      return reinterpret_cast<Address>(memory);
  allocatedBytes -= bytes;
  return badInput("out of memory: cannot allocate " + Twine(bytes) +
                  " bytes beside the " + Twine(inUse) + " in use");
}

void CpuDevice::release(Address address, int64_t bytes) {
  std::free(getPointer(address));
  allocatedBytes -= bytes;
}

} // namespace kgen
