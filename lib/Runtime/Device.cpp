#include "KGen/Runtime/Device.h"

#include "KGen/Runtime/Error.h"

using namespace llvm;

namespace kgen {

bool TensorMap::isEmpty() const { return is_contained(dims, 0); }

bool Extent::overlaps(const Extent &other) const {
  return std::max(address, other.address) <
         std::min(address + bytes, other.address + other.bytes);
}

Expected<Buffer> Buffer::allocate(Device &device, int64_t bytes) {
  return create(device, bytes, /*isMapped=*/false);
}

Expected<Buffer> Buffer::allocateMapped(Device &device, int64_t bytes) {
  return create(device, bytes, /*isMapped=*/true);
}

Expected<Buffer> Buffer::create(Device &device, int64_t bytes, bool isMapped) {
  const DeviceFacts &facts = device.getFacts();
  if (bytes < 0 || bytes > facts.memoryBytes)
    return badInput("cannot allocate " + Twine(bytes) +
                    " bytes: " + facts.name + " has " +
                    Twine(facts.memoryBytes) + " bytes of memory");
  int64_t reserved = std::max<int64_t>(bytes, 1);
  Expected<Address> address =
      isMapped ? device.allocateMapped(reserved) : device.allocate(reserved);
  if (!address)
    return address.takeError();
  Buffer buffer;
  buffer.memory = {reinterpret_cast<void *>(*address),
                   {&device, reserved, isMapped}};
  buffer.size = bytes;
  return buffer;
}

void Buffer::Release::operator()(void *memory) const {
  auto address = reinterpret_cast<Address>(memory);
  if (isMapped)
    device->releaseMapped(address, bytes);
  else
    device->release(address, bytes);
}

} // namespace kgen
