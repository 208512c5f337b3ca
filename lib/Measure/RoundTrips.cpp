#include "RoundTrips.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"

using namespace llvm;
using namespace std::chrono_literals;

namespace kgen {

/// For the latencies of one contender, and again for its throughput.
constexpr Device::Seconds timingBudget = 0.1s;
constexpr size_t leastSamples = 5;
/// How many requests are on their way while throughput is measured.
constexpr int64_t pipelineDepth = 128;

namespace {
/// `send` starts a request, and `finish` waits for so many of the oldest.
struct Exchange {
  function_ref<Error()> send;
  function_ref<Error(int64_t)> finish;
};

class TripTimer {
public:
  Device::Seconds read() const {
    return std::chrono::steady_clock::now() - start;
  }

private:
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
};
} // namespace

/// In ascending order.
static Expected<std::vector<double>> sampleLatencies(const Exchange &exchange,
                                                     Device::Seconds budget) {
  std::vector<double> samples;
  for (TripTimer all; all.read() < budget || samples.size() < leastSamples;) {
    TripTimer one;
    if (Error error = exchange.send())
      return error;
    if (Error error = exchange.finish(1))
      return error;
    samples.push_back(one.read().count());
  }
  sort(samples);
  return samples;
}

/// Keeps `depth` requests on their way, and finishes them `batch` at a time.
static Expected<double> measureThroughput(const Exchange &exchange,
                                          int64_t depth, int64_t batch) {
  TripTimer all;
  int64_t sent = 0, finished = 0;
  do {
    for (; sent < finished + depth; ++sent)
      if (Error error = exchange.send())
        return error;
    if (Error error = exchange.finish(batch))
      return error;
    finished += batch;
  } while (finished % depth != 0 || all.read() < timingBudget);
  if (Error error = exchange.finish(sent - finished))
    return error;
  return static_cast<double>(sent) / all.read().count();
}

/// A stream can be waited for only as a whole.
static Expected<RoundTrip> measure(StringRef name, const Exchange &exchange,
                                   int64_t mostDepth, bool isStream) {
  if (Error error = sampleLatencies(exchange, timingBudget / 5).takeError())
    return error;
  auto samples = sampleLatencies(exchange, timingBudget);
  if (!samples)
    return samples.takeError();
  auto count = std::ssize(*samples);
  int64_t depth = std::min<int64_t>(mostDepth, count);
  Expected<double> rate =
      measureThroughput(exchange, depth, isStream ? depth : 1);
  if (!rate)
    return rate.takeError();
  return RoundTrip{name.str(), (*samples)[count / 2],
                   (*samples)[count * 99 / 100], *rate};
}

Error receiveReply(Ring &ring, MutableArrayRef<char> reply) {
  auto ticket = ring.receive(reply, std::nullopt, Device::Seconds::max());
  return ticket.takeError();
}

Expected<RoundTrip> timeRing(Ring &ring, ArrayRef<char> request) {
  std::vector<char> reply(ring.getLayout().reply.bytes);
  auto finish = [&](int64_t count) -> Error {
    for (; count > 0; --count)
      if (Error error = receiveReply(ring, reply))
        return error;
    return Error::success();
  };
  return measure("ring",
                 {[&] { return ring.send(request).takeError(); }, finish},
                 std::min(ring.getStatus().capacity, pipelineDepth),
                 /*isStream=*/false);
}

namespace {
/// An ordinary program, with a ring's messages in pinned memory.
class Rival {
public:
  Rival(const mlir::kgen::Program &program, GpuDevice &device,
        const RingLayout &layout)
      : program(program), device(device), layout(layout),
        reply(layout.reply.bytes) {}

  Error prepare(ArrayRef<TensorView> inputs);
  Expected<RoundTrip> time(bool isGraph, bool copies);

private:
  void bindMessages(Address request, Address reply);
  Error queue(bool copies);

  const mlir::kgen::Program &program;
  GpuDevice &device;
  const RingLayout &layout;
  std::optional<Executable> executable;
  Operands operands;
  std::vector<char> request, reply;
  Buffer pinnedRequest, pinnedReply, inbox, outbox;
};
} // namespace

Error Rival::prepare(ArrayRef<TensorView> inputs) {
  if (Error error = Executable::load(program, device).moveInto(executable))
    return error;
  if (Error error = executable->createOperands(inputs).moveInto(operands))
    return error;
  if (Error error = layout.request.pack(inputs).moveInto(request))
    return error;
  for (auto [pinned, own, bytes] :
       {std::tuple(&pinnedRequest, &inbox, layout.request.bytes),
        std::tuple(&pinnedReply, &outbox, layout.reply.bytes)}) {
    if (Error error = Buffer::allocateMapped(device, bytes).moveInto(*pinned))
      return error;
    if (Error error = Buffer::allocate(device, bytes).moveInto(*own))
      return error;
  }
  return Error::success();
}

void Rival::bindMessages(Address request, Address reply) {
  const Signature &signature = layout.signature;
  for (auto [spec, value] : zip_equal(signature.inputs, operands.arguments))
    if (const auto *field = layout.request.find(spec.name);
        field && !spec.isScalar)
      value = request + field->offset;
  for (auto [spec, value] : zip_equal(signature.outputs, operands.results))
    if (const auto *field = layout.reply.find(spec.name))
      value = reply + field->offset;
}

Error Rival::queue(bool copies) {
  if (!copies)
    return executable->launch(operands);
  if (Error error = device.copy(inbox.getAddress(), pinnedRequest.getAddress(),
                                inbox.getSize()))
    return error;
  if (Error error = executable->launch(operands))
    return error;
  return device.copy(pinnedReply.getAddress(), outbox.getAddress(),
                     outbox.getSize());
}

Expected<RoundTrip> Rival::time(bool isGraph, bool copies) {
  bindMessages((copies ? inbox : pinnedRequest).getAddress(),
               (copies ? outbox : pinnedReply).getAddress());
  std::unique_ptr<Graph> graph;
  if (isGraph)
    if (Error error =
            device.capture([&] { return queue(copies); }).moveInto(graph))
      return error;
  auto send = [&] {
    copy(request, reinterpret_cast<char *>(pinnedRequest.getAddress()));
    return graph ? graph->launch() : queue(copies);
  };
  auto finish = [&](int64_t) {
    Error error = device.synchronize();
    std::copy_n(reinterpret_cast<char *>(pinnedReply.getAddress()),
                reply.size(), reply.begin());
    return error;
  };
  return measure((isGraph ? "graph" : "launches") +
                     std::string(copies ? ", copies" : ", mapped"),
                 {send, finish}, pipelineDepth, /*isStream=*/true);
}

Expected<std::vector<RoundTrip>>
timeLaunches(const mlir::kgen::Program &program, GpuDevice &device,
             const RingLayout &layout, ArrayRef<TensorView> inputs) {
  Rival rival(program, device, layout);
  if (Error error = rival.prepare(inputs))
    return error;
  std::vector<RoundTrip> trips;
  for (bool isGraph : {false, true})
    for (bool copies : {false, true})
      if (Error error =
              rival.time(isGraph, copies).moveInto(trips.emplace_back()))
        return error;
  return trips;
}

} // namespace kgen
