// What the CPU, a GPU and the emulator have in common: memory, and code that
// launches kernels.

#ifndef KGEN_RUNTIME_DEVICE_H
#define KGEN_RUNTIME_DEVICE_H

#include "KGen/Runtime/Plan.h"
#include <chrono>
#include <memory>

namespace kgen {

/// An address in a device's memory.
using Address = uint64_t;

/// A `CUstream` on a GPU. Other devices finish each launch before it returns,
/// and ignore the stream.
using Stream = void *;

/// Buffers, and the tensors inside a workspace, start at multiples of this.
constexpr int64_t bufferAlignment = 256;

/// The arguments of `cuTensorMapEncodeTiled`, or with `pixels` of
/// `cuTensorMapEncodeIm2col`, so dimensions come INNERMOST first. Elements are
/// not interleaved, and reads outside give zeros.
struct TensorMap {
  Address address = 0;
  int64_t elementBytes = 0;
  Shape dims;
  /// In bytes, for every dimension but the innermost.
  Shape strides;
  Shape box;
  /// A width in bytes: 0, 32, 64 or 128.
  unsigned swizzle = 0;
  std::optional<PixelBox> pixels = {};

  /// An empty tensor has no valid descriptor. A kernel may be given one, but
  /// must not use it.
  bool isEmpty() const;
};

/// A parameter's value: an address, a size or a scalar in the low bytes of an
/// integer, or a tensor map.
using Argument = std::variant<uint64_t, TensorMap>;

/// The memory of one tensor.
struct Extent {
  Address address = 0;
  int64_t bytes = 0;

  bool overlaps(const Extent &other) const;
};

struct KernelCall {
  llvm::StringRef kernel;
  Grid grid;
  std::vector<Argument> arguments;
  /// The tensors that the arguments point to. The emulator lets a kernel touch
  /// no other global memory.
  std::vector<Extent> tensors;
};

/// Kernels loaded on a device, which must outlive them. Each device has its own
/// way to make this.
class Code {
public:
  virtual ~Code() = default;

  /// `call` has at least one block.
  virtual llvm::Error launch(const KernelCall &call, Stream stream) const = 0;

  /// The most blocks that a cooperative launch of the kernel can have, on each
  /// multiprocessor.
  virtual llvm::Expected<int64_t> getOccupancy(const Launch &) const {
    return 1;
  }
};

struct DeviceFacts {
  std::string name;
  /// Multiprocessors, or the CPU's cores.
  int64_t processors = 1;
  /// Such as 90 for an H100; 0 for the CPU.
  int computeCapability = 0;
  int64_t memoryBytes = 0;
  /// The rest are 0 where unknown.
  int64_t l2Bytes = 0;
  /// The most that one block can ask for.
  int64_t sharedBytes = 0;
  double clockHertz = 0;
  double memoryBytesPerSecond = 0;
};

class Device;

/// Owns memory on a device, which must outlive it.
class Buffer {
public:
  Buffer() = default;

  /// The contents are undefined. Even an empty buffer has an address. A size
  /// that does not fit is bad input.
  static llvm::Expected<Buffer> allocate(Device &device, int64_t bytes);

  /// Like `allocate`, for pinned host memory, which the host and kernels use at
  /// the same address.
  static llvm::Expected<Buffer> allocateMapped(Device &device, int64_t bytes);

  Address getAddress() const { return reinterpret_cast<Address>(memory.get()); }
  int64_t getSize() const { return size; }

private:
  static llvm::Expected<Buffer> create(Device &device, int64_t bytes,
                                       bool isMapped);

  struct Release {
    Device *device;
    int64_t bytes;
    bool isMapped;
    void operator()(void *memory) const;
  };
  std::unique_ptr<void, Release> memory{nullptr, Release{nullptr, 0, false}};
  int64_t size = 0;
};

class Device {
public:
  using Seconds = std::chrono::duration<double>;
  static constexpr Seconds defaultTimeout{60};

  virtual ~Device() = default;

  const DeviceFacts &getFacts() const { return facts; }

  /// The stream that copies, fills and `synchronize` are ordered with.
  virtual Stream getStream() const { return nullptr; }

  /// These two wait for the stream, and are complete when they return.
  virtual llvm::Error copyToDevice(Address to, const void *from,
                                   int64_t bytes) = 0;
  virtual llvm::Error copyToHost(void *to, Address from, int64_t bytes) = 0;

  /// These two are queued on the stream.
  virtual llvm::Error copy(Address to, Address from, int64_t bytes) = 0;
  virtual llvm::Error fill(Address to, uint8_t value, int64_t bytes) = 0;

  /// Waits for the stream. After a time-out the device is of no more use, but
  /// it and all that it owns can be destroyed without waiting.
  virtual llvm::Error synchronize(Seconds timeout = defaultTimeout) = 0;

  /// Whether the stream has finished. Fails if a kernel has faulted.
  virtual llvm::Expected<bool> isIdle() { return true; }

protected:
  explicit Device(DeviceFacts facts) : facts(std::move(facts)) {}

  /// `bytes` is positive, and the result a multiple of `bufferAlignment`.
  virtual llvm::Expected<Address> allocate(int64_t bytes) = 0;
  virtual void release(Address address, int64_t bytes) = 0;
  virtual llvm::Expected<Address> allocateMapped(int64_t bytes) {
    return allocate(bytes);
  }
  virtual void releaseMapped(Address address, int64_t bytes) {
    release(address, bytes);
  }

  DeviceFacts facts;

  friend class Buffer;
};

} // namespace kgen

#endif // KGEN_RUNTIME_DEVICE_H
