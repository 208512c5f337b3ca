#include "Memory.h"
#include "Machine.h"
#include "llvm/Support/MathExtras.h"

using namespace kgen;
using namespace kgen::emulator;

static const char *getVerb(Access kind) {
  return kind == Access::Read ? "reads" : "writes";
}

static bool contains(Extent extent, uint64_t address, uint64_t bytes) {
  uint64_t size = extent.bytes;
  return bytes <= size && address - extent.address <= size - bytes;
}

std::string emulator::describeShared(uint32_t address) {
  return "shared offset " +
         std::to_string(int64_t(getOffset(address)) - sharedStart);
}

SharedMemory::SharedMemory(uint32_t bytes)
    : data(bytes, poisonByte), chunks(llvm::divideCeil(bytes, chunkBytes)) {}

char *SharedMemory::locate(Thread &thread, uint32_t offset, uint64_t bytes,
                           uint32_t alignment) {
  if (!contains({sharedStart, int64_t(data.size())}, offset, bytes))
    thread.fault("out of bounds: {0} bytes at {1}, but the block has {2} bytes",
                 bytes, describeShared(offset), data.size());
  if (offset & (alignment - 1))
    thread.fault("misaligned: {0} is no multiple of {1}",
                 describeShared(offset), alignment);
  return &data[offset - sharedStart];
}

void SharedMemory::requireNoReads(Thread &thread, uint32_t offset) {
  if (getChunk(offset).reads)
    thread.fault("writes {0} while a wgmma or TMA store may still read it; a "
                 "wait or barrier is missing",
                 describeShared(offset));
}

void SharedMemory::requireNoWrites(Thread &thread, uint32_t offset,
                                   Access kind) {
  if (getChunk(offset).writes)
    thread.fault("{0} {1} while an asynchronous copy to it is in flight; a "
                 "wait is missing, or has the wrong phase or byte count",
                 getVerb(kind), describeShared(offset));
}

void SharedMemory::recordWrite(Thread &thread, uint32_t offset) {
  Chunk &chunk = getChunk(offset);
  chunk.writer = &thread;
  chunk.fencesBeforeWrite = thread.cluster.proxyFences;
  chunk.swizzle = 0;
}

char *SharedMemory::access(Thread &thread, uint32_t offset, uint64_t bytes,
                           uint32_t alignment, Access kind) {
  char *place = locate(thread, offset, bytes, alignment);
  for (uint32_t at = offset; at < offset + bytes;
       at = (at | (chunkBytes - 1)) + 1) {
    requireNoWrites(thread, at, kind);
    if (kind == Access::Write) {
      requireNoReads(thread, at);
      recordWrite(thread, at);
    }
  }
  return place;
}

const char *SharedMemory::beginAsyncRead(Thread &thread, uint32_t offset,
                                         unsigned swizzle) {
  const char *place = locate(thread, offset, chunkBytes, chunkBytes);
  requireNoWrites(thread, offset, Access::Read);
  Chunk &chunk = getChunk(offset);
  // The fence may stand on either side of the barrier between the two threads.
  if (chunk.writer &&
      std::max(chunk.writer->lastProxyFence, thread.lastProxyFence) <=
          chunk.fencesBeforeWrite)
    thread.fault("reads {0}, which thread {1} wrote, with no fence.proxy.async "
                 "in between",
                 describeShared(offset), chunk.writer->index);
  if (chunk.swizzle && chunk.swizzle != swizzle)
    thread.fault("reads {0} with a swizzle of {1} bytes, but TMA wrote it with "
                 "one of {2}",
                 describeShared(offset), swizzle, chunk.swizzle);
  ++chunk.reads;
  return place;
}

void SharedMemory::beginTensorWrite(Thread &thread, uint32_t offset) {
  access(thread, offset, chunkBytes, chunkBytes, Access::Write);
  ++getChunk(offset).writes;
}

char *SharedMemory::endTensorWrite(uint32_t offset, unsigned swizzle) {
  Chunk &chunk = getChunk(offset);
  --chunk.writes;
  chunk.writer = nullptr;
  chunk.swizzle = swizzle;
  return &data[offset - sharedStart];
}

void SharedMemory::beginCopy(Thread &thread, uint32_t offset, uint32_t bytes) {
  std::fill_n(locate(thread, offset, bytes, bytes), bytes, poisonByte);
  requireNoReads(thread, offset);
  // The rest of a chunk may be in use, so a smaller copy has only the poison.
  getChunk(offset).writes += bytes == chunkBytes;
}

char *SharedMemory::endCopy(Thread &thread, uint32_t offset, uint32_t bytes) {
  getChunk(offset).writes -= bytes == chunkBytes;
  recordWrite(thread, offset);
  return &data[offset - sharedStart];
}

Block &emulator::getOwner(Thread &thread, uint32_t sharedAddress) {
  unsigned rank = sharedAddress >> rankShift;
  if (rank >= thread.cluster.blocks.size())
    thread.fault("out of bounds: the shared address {0:x} names rank {1} of a "
                 "cluster of {2}",
                 sharedAddress, rank, thread.cluster.blocks.size());
  Block &block = *thread.cluster.blocks[rank];
  if (block.liveThreads == 0)
    thread.fault("uses {0} of block {1}, which has exited",
                 describeShared(sharedAddress), block.index);
  return block;
}

char *emulator::accessShared(Thread &thread, uint64_t address, uint64_t bytes,
                             uint32_t alignment, Access kind) {
  return getOwner(thread, address)
      .memory.access(thread, getOffset(address), bytes, alignment, kind);
}

[[noreturn]] static void reportStray(Thread &thread, uint64_t address,
                                     uint64_t bytes, Access kind) {
  const std::vector<Extent> &tensors = thread.cluster.launch.call.tensors;
  auto distance = [&](Extent tensor) {
    return address < tensor.address
               ? tensor.address - address
               : address + bytes - tensor.address - tensor.bytes;
  };
  auto nearest = std::ranges::min_element(tensors, {}, distance);
  if (nearest == tensors.end())
    thread.fault("out of bounds: {0} global memory, but has no tensors",
                 getVerb(kind));
  thread.fault("out of bounds: {0} {1} bytes at offset {2} of the launch's "
               "tensor {3}, which has {4} bytes",
               getVerb(kind), bytes, int64_t(address - nearest->address),
               nearest - tensors.begin(), nearest->bytes);
}

char *emulator::accessGlobal(Thread &thread, uint64_t address, uint64_t bytes,
                             uint32_t alignment, Access kind) {
  const std::vector<Extent> &tensors = thread.cluster.launch.call.tensors;
  for (const Extent &tensor : tensors) {
    if (!contains(tensor, address, bytes))
      continue;
    if (address & (alignment - 1))
      thread.fault("misaligned: {0} {1} bytes at offset {2} of the launch's "
                   "tensor {3}, but needs a multiple of {4}",
                   getVerb(kind), bytes, address - tensor.address,
                   &tensor - tensors.data(), alignment);
    return reinterpret_cast<char *>(address);
  }
  reportStray(thread, address, bytes, kind);
}

char *emulator::accessGeneric(Thread &thread, uint64_t address, uint64_t bytes,
                              uint32_t alignment, Access kind) {
  if (address >> 32 == sharedWindow >> 32)
    return accessShared(thread, address, bytes, alignment, kind);
  int64_t stackBytes = thread.cluster.launch.kernel.stackBytes;
  if (contains(
          {reinterpret_cast<Address>(thread.stackTop - stackBytes), stackBytes},
          address, bytes))
    return reinterpret_cast<char *>(address);
  return accessGlobal(thread, address, bytes, alignment, kind);
}
