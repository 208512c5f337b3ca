// Shared and global memory, and the checks on every access to them.

#ifndef KGEN_EMULATOR_MEMORY_H
#define KGEN_EMULATOR_MEMORY_H

#include <cstdint>
#include <string>
#include <vector>

namespace kgen::emulator {

struct Block;
struct Thread;

enum class Access : uint32_t { Read, Write };

/// All ones is a NaN in every float type.
constexpr char poisonByte = '\xff';

/// As on an H100, a shared address holds the block's rank in its top byte, and
/// the system keeps the first kilobyte.
constexpr unsigned rankShift = 24;
constexpr uint32_t sharedStart = 1024;

/// Marks a generic address as shared. No host address has this bit.
constexpr uint64_t sharedWindow = uint64_t(1) << 62;

/// TMA, wgmma and ldmatrix all move shared memory in pieces of this size.
constexpr uint32_t chunkBytes = 16;

/// Where a swizzle of `width` bytes, or none for 0, puts a shared address: the
/// number of its 128-byte line flips the number of its chunk.
inline uint32_t applySwizzle(uint32_t address, unsigned width) {
  return width ? address ^ (address / 128 * chunkBytes & (width - 1)) : address;
}

/// One block's shared memory. It knows which asynchronous operations are using
/// each chunk, so that a race with one is a fault and not a matter of timing.
/// Offsets are shared addresses without the rank.
class SharedMemory {
public:
  explicit SharedMemory(uint32_t bytes);

  /// Faults unless the range is inside the memory and aligned.
  char *locate(Thread &thread, uint32_t offset, uint64_t bytes,
               uint32_t alignment);

  /// An ordinary load or store.
  char *access(Thread &thread, uint32_t offset, uint64_t bytes,
               uint32_t alignment, Access kind);

  /// A chunk that wgmma or TMA reads under `swizzle`, until `endAsyncRead`.
  const char *beginAsyncRead(Thread &thread, uint32_t offset, unsigned swizzle);
  void endAsyncRead(uint32_t offset) { --getChunk(offset).reads; }

  /// A chunk that TMA fills. `endTensorWrite` returns where the data goes.
  void beginTensorWrite(Thread &thread, uint32_t offset);
  char *endTensorWrite(uint32_t offset, unsigned swizzle);

  /// The same for the 4, 8 or 16 bytes of a `cp.async`.
  void beginCopy(Thread &thread, uint32_t offset, uint32_t bytes);
  char *endCopy(Thread &thread, uint32_t offset, uint32_t bytes);

private:
  struct Chunk {
    /// Who last wrote it through the generic proxy, if TMA has not since.
    const Thread *writer = nullptr;
    /// The cluster's count of proxy fences at that moment.
    uint32_t fencesBeforeWrite = 0;
    /// The swizzle under which TMA wrote it, if it was the last to.
    uint16_t swizzle = 0;
    /// Asynchronous operations in flight.
    uint16_t reads = 0, writes = 0;
  };

  Chunk &getChunk(uint32_t offset) {
    return chunks[(offset - sharedStart) / chunkBytes];
  }
  void requireNoReads(Thread &thread, uint32_t offset);
  void requireNoWrites(Thread &thread, uint32_t offset, Access kind);
  void recordWrite(Thread &thread, uint32_t offset);

  std::vector<char> data;
  std::vector<Chunk> chunks;
};

inline uint32_t getOffset(uint32_t sharedAddress) {
  return sharedAddress % (1 << rankShift);
}

/// Names a shared address for a message, counting from the kernel's array.
std::string describeShared(uint32_t address);

/// The block that a shared address lies in. Faults unless it is running.
Block &getOwner(Thread &thread, uint32_t sharedAddress);

/// These check an access and return the host's address for it.
char *accessShared(Thread &thread, uint64_t address, uint64_t bytes,
                   uint32_t alignment, Access kind);
char *accessGlobal(Thread &thread, uint64_t address, uint64_t bytes,
                   uint32_t alignment, Access kind);
char *accessGeneric(Thread &thread, uint64_t address, uint64_t bytes,
                    uint32_t alignment, Access kind);

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_MEMORY_H
