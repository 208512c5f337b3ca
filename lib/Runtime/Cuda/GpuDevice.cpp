#include "KGen/Runtime/GpuDevice.h"

#include "KGen/Runtime/Error.h"
#include "Module.h"
#include "llvm/Support/FormatVariadic.h"
#include <thread>

using namespace llvm;
using namespace std::chrono_literals;

namespace kgen::cuda {
namespace {

struct CudaGraph : Graph {
  CudaGraph(const Context &context, Stream stream)
      : context(context), stream(stream), executable(context) {}

  Error launch() const override {
    return context.call("launch a graph", &Driver::cuGraphLaunch,
                        executable.get(), stream);
  }

  const Context &context;
  Stream stream;
  Owned<GraphExecHandle, &Driver::cuGraphExecDestroy> executable;
};

class CudaDevice : public GpuDevice {
public:
  explicit CudaDevice(const Driver &driver)
      : GpuDevice(DeviceFacts()), context{driver} {}

  Error open(int ordinal) {
    const Driver &driver = context.driver;
    DeviceHandle device = 0;
    if (Error error = driver.check(driver.cuDeviceGet(&device, ordinal),
                                   "find GPU " + Twine(ordinal)))
      return error;
    if (Error error = driver.check(
            driver.cuDevicePrimaryCtxRetain(&context.handle, device),
            "open GPU " + Twine(ordinal)))
      return error;
    readFacts(device);
    return context.call("create a stream", &Driver::cuStreamCreate,
                        stream.out(), StreamFlags::NonBlocking);
  }

  Stream getStream() const override { return stream.get(); }

  Error copyToDevice(Address to, const void *from, int64_t bytes) override {
    return copyAndWait(&Driver::cuMemcpyHtoDAsync, to, from, bytes);
  }

  Error copyToHost(void *to, Address from, int64_t bytes) override {
    return copyAndWait(&Driver::cuMemcpyDtoHAsync, to, from, bytes);
  }

  Error copy(Address to, Address from, int64_t bytes) override {
    return queueWrite(&Driver::cuMemcpyDtoDAsync, to, from, bytes);
  }

  Error fill(Address to, uint8_t value, int64_t bytes) override {
    return queueWrite(&Driver::cuMemsetD8Async, to, value, bytes);
  }

  /// The driver's own waits have no time-out, so this one polls.
  Error synchronize(Seconds timeout = defaultTimeout) override {
    auto start = std::chrono::steady_clock::now();
    while (!context.isHung) {
      Status status = context.invoke(&Driver::cuStreamQuery, getStream());
      if (status != Status::NotReady)
        return context.driver.check(status, "finish the GPU's work");
      Seconds waited = std::chrono::steady_clock::now() - start;
      context.isHung = waited > timeout;
      // A sleep would let the GPU idle between short, timed runs.
      if (waited > 10ms)
        std::this_thread::sleep_for(200us);
    }
    return wrong(formatv("the GPU did not finish in {0:f0} s; a kernel hangs",
                         timeout.count()));
  }

  Expected<bool> isIdle() override {
    Status status = context.invoke(&Driver::cuStreamQuery, getStream());
    if (status == Status::NotReady)
      return false;
    if (Error error = context.driver.check(status, "finish the GPU's work"))
      return error;
    return true;
  }

  Expected<std::unique_ptr<Code>> load(StringRef image,
                                       const Plan &plan) override {
    return loadModule(context, image, plan);
  }

  Error makeCurrent() override {
    return context.driver.check(context.driver.cuCtxSetCurrent(context.handle),
                                "make the GPU current");
  }

  Expected<std::unique_ptr<Graph>> capture(Work work) override {
    if (Error error =
            context.call("begin a graph", &Driver::cuStreamBeginCapture,
                         getStream(), CaptureMode::Relaxed))
      return error;
    Error queued = work();
    // The capture must end even if the work failed.
    Owned<GraphHandle, &Driver::cuGraphDestroy> recorded(context);
    Status ended = context.invoke(&Driver::cuStreamEndCapture, getStream(),
                                  recorded.out());
    if (queued)
      return queued;
    if (Error error = context.driver.check(ended, "end a graph"))
      return error;
    auto graph = std::make_unique<CudaGraph>(context, getStream());
    if (Error error = context.call("instantiate a graph",
                                   &Driver::cuGraphInstantiateWithFlags,
                                   graph->executable.out(), recorded.get(), 0U))
      return error;
    return graph;
  }

  Expected<Seconds> time(Work work, Seconds timeout) override {
    if (Error error = record(start))
      return error;
    if (Error error = work())
      return error;
    if (Error error = record(end))
      return error;
    if (Error error = synchronize(timeout))
      return error;
    float milliseconds = 0;
    if (Error error =
            context.call("read the GPU's clock", &Driver::cuEventElapsedTime,
                         &milliseconds, start.get(), end.get()))
      return error;
    return Seconds(milliseconds * 1e-3);
  }

protected:
  Expected<Address> allocate(int64_t bytes) override {
    Address address = 0;
    if (Error error =
            context.call("allocate " + Twine(bytes) + " bytes on the GPU",
                         &Driver::cuMemAlloc, &address, bytes))
      return error;
    return address;
  }

  void release(Address address, int64_t) override {
    if (!context.isHung)
      context.invoke(&Driver::cuMemFree, address);
  }

  /// With unified addressing, the host's pointer is the device's too.
  Expected<Address> allocateMapped(int64_t bytes) override {
    void *memory = nullptr;
    if (Error error = context.call("pin " + Twine(bytes) + " bytes of memory",
                                   &Driver::cuMemHostAlloc, &memory, bytes,
                                   HostFlags::DeviceMap))
      return error;
    return reinterpret_cast<Address>(memory);
  }

  void releaseMapped(Address address, int64_t) override {
    if (!context.isHung)
      context.invoke(&Driver::cuMemFreeHost, reinterpret_cast<void *>(address));
  }

private:
  using Event = Owned<EventHandle, &Driver::cuEventDestroy>;

  void readFacts(DeviceHandle device) {
    const Driver &driver = context.driver;
    auto read = [&](DeviceAttribute attribute) {
      int value = 0;
      driver.cuDeviceGetAttribute(&value, attribute, device);
      return value;
    };
    char name[256] = "";
    driver.cuDeviceGetName(name, sizeof(name) - 1, device);
    size_t memoryBytes = 0;
    driver.cuDeviceTotalMem(&memoryBytes, device);
    // Memory moves a bus's width on both edges of its clock.
    double transfers = 2e3 * read(DeviceAttribute::MemoryClockKilohertz);
    facts = {.name = name,
             .processors = read(DeviceAttribute::Multiprocessors),
             .computeCapability = 10 * read(DeviceAttribute::CapabilityMajor) +
                                  read(DeviceAttribute::CapabilityMinor),
             .memoryBytes = int64_t(memoryBytes),
             .l2Bytes = read(DeviceAttribute::L2Bytes),
             .sharedBytes = read(DeviceAttribute::MaxSharedBytesOptIn),
             .clockHertz = 1e3 * read(DeviceAttribute::ClockKilohertz),
             .memoryBytesPerSecond =
                 transfers * read(DeviceAttribute::MemoryBusBits) / 8};
  }

  template <typename Function, typename To, typename From>
  Error queueWrite(Function function, To to, From from, int64_t bytes) {
    if (bytes == 0)
      return Error::success();
    return context.call("move " + Twine(bytes) + " bytes on the GPU", function,
                        to, from, bytes, getStream());
  }

  template <typename Function, typename To, typename From>
  Error copyAndWait(Function function, To to, From from, int64_t bytes) {
    // A copy of pageable memory would wait for a hung kernel forever.
    if (Error error = synchronize())
      return error;
    if (Error error = queueWrite(function, to, from, bytes))
      return error;
    return synchronize();
  }

  Error record(Event &event) {
    if (!event.get())
      if (Error error = context.call("create an event", &Driver::cuEventCreate,
                                     event.out(), 0U))
        return error;
    return context.call("record an event", &Driver::cuEventRecord, event.get(),
                        getStream());
  }

  Context context;
  Owned<Stream, &Driver::cuStreamDestroy> stream{context};
  Event start{context}, end{context};
};

} // namespace
} // namespace kgen::cuda

Expected<std::unique_ptr<kgen::GpuDevice>> kgen::GpuDevice::open(int ordinal) {
  Expected<cuda::Driver> driver = cuda::Driver::load();
  if (!driver)
    return driver.takeError();
  auto device = std::make_unique<cuda::CudaDevice>(*driver);
  if (Error error = device->open(ordinal))
    return missing(toString(std::move(error)));
  return device;
}
