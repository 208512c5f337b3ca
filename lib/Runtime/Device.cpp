#include "KGen/Runtime/Device.h"

#include "KGen/Runtime/Error.h"

using namespace llvm;

namespace kgen {

bool TensorMap::isEmpty() const { return is_contained(dims, 0); }

Expected<Buffer> Buffer::allocate(Device &device, int64_t bytes) {
  const DeviceFacts &facts = device.getFacts();
  if (bytes < 0 || bytes > facts.memoryBytes)
    return badInput("cannot allocate " + Twine(bytes) +
                    " bytes: " + facts.name + " has " +
                    Twine(facts.memoryBytes) + " bytes of memory");
  int64_t reserved = std::max<int64_t>(bytes, 1);
  Expected<Address> address = device.allocate(reserved);
  if (!address)
    return address.takeError();
  Buffer buffer;
  buffer.memory = {reinterpret_cast<void *>(*address), {&device, reserved}};
  buffer.size = bytes;
  return buffer;
}

void Buffer::Release::operator()(void *memory) const {
  device->release(reinterpret_cast<Address>(memory), bytes);
}

} // namespace kgen
