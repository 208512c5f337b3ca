#include "KGen/Runtime/GpuDevice.h"

#include "Event.h"
#include "Graph.h"
#include "KGen/Runtime/Error.h"
#include "Module.h"
#include "llvm/Support/FormatVariadic.h"
#include <deque>
#include <thread>

using namespace llvm;
using namespace std::chrono_literals;

namespace kgen::cuda {
namespace {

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
    return createStream();
  }

  Stream getStream() const override { return stream.get(); }

  Error copyToDevice(Address to, const void *from, int64_t bytes) override {
    return copyAndWait(&Driver::cuMemcpyHtoDAsync, to, from, bytes);
  }

  Error copyToHost(void *to, Address from, int64_t bytes) override {
    return copyAndWait(&Driver::cuMemcpyDtoHAsync, to, from, bytes);
  }

  Error copy(Address to, Address from, int64_t bytes) override {
    return queueWrite(&Driver::cuMemcpyAsync, to, from, bytes);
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

  Expected<std::unique_ptr<GpuDevice>> openSibling() const override {
    auto sibling = std::make_unique<CudaDevice>(context.driver);
    sibling->context.handle = context.handle;
    sibling->facts = facts;
    if (Error error = sibling->createStream())
      return error;
    return sibling;
  }

  Expected<std::unique_ptr<Marker>> mark(Stream marked) const override {
    auto event = std::make_unique<Event>(context);
    if (Error error = event->record(marked))
      return error;
    return event;
  }

  Expected<std::unique_ptr<Graph>> capture(ArrayRef<GraphStep> steps) override {
    return captureGraph(context, getStream(), steps);
  }

  Expected<Seconds> time(Work work, Seconds timeout) override {
    if (Error error = start.record(getStream()))
      return error;
    if (Error error = work())
      return error;
    if (Error error = end.record(getStream()))
      return error;
    if (Error error = synchronize(timeout))
      return error;
    return end.getTimeSince(start);
  }

  Expected<std::vector<Seconds>> timeEach(Work work, int64_t count) override {
    constexpr int64_t mostInGraph = 100;
    std::vector<Seconds> times;
    while (int64_t left = count - std::ssize(times))
      if (Error error = timeInGraph(work, std::min(left, mostInGraph), times))
        return error;
    return times;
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

  Error createStream() {
    return context.call("create a stream", &Driver::cuStreamCreate,
                        stream.out(), StreamFlags::NonBlocking);
  }

  Error timeInGraph(Work work, int64_t count, std::vector<Seconds> &times) {
    std::deque<Event> events;
    auto queue = [&]() -> Error {
      for (int64_t run = 0; run <= count; ++run) {
        if (Error error = run > 0 ? work() : Error::success())
          return error;
        if (Error error = events.emplace_back(context).record(
                getStream(), RecordFlags::External))
          return error;
      }
      return Error::success();
    };
    Expected<std::unique_ptr<Graph>> graph = GpuDevice::capture(queue);
    if (!graph)
      return graph.takeError();
    if (Error error = (*graph)->launch())
      return error;
    if (Error error = synchronize(defaultTimeout * count))
      return error;
    for (auto [before, after] : zip(events, drop_begin(events)))
      if (Error error =
              after.getTimeSince(before).moveInto(times.emplace_back()))
        return error;
    return Error::success();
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
