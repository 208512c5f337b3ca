#include "KGen/Measure/RingJob.h"

#include "KGen/Compiler/Rings.h"
#include "KGen/Measure/Inputs.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "RoundTrips.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using mlir::ModuleOp;
using mlir::kgen::Program;
using mlir::kgen::RingProgram;

namespace kgen {

/// More than the queue holds while they are checked, so that slots are reused.
constexpr int64_t checkedMessages = 6, checkedCapacity = 4;

namespace {
/// One request, and all that is needed to judge its reply.
struct Message {
  /// Every input and output of the definition, in its order.
  std::vector<TensorView> inputs, outputs;
  std::vector<HostTensor> owned;
  std::vector<char> request, reply;
};

class RingJob {
public:
  RingJob(ModuleOp definition, mlir::kgen::ResolvedSizes sizes, Device &device,
          DeviceOpener open, const JobOptions &options)
      : fixed(fixSizes(definition)), device(device),
        plainDevice(options.compile.forEmulator ? host : device), open(open),
        options(options), result{.sizes = std::move(sizes),
                                 .device = device.getFacts(),
                                 .cost = getCost(*fixed)} {}

  Expected<JobResult> run();

private:
  const RingLayout &getLayout() const { return program.plan.layout; }

  Expected<Program> compile(const mlir::kgen::CompileOptions &how) {
    return options.naive ? compileNaive(*fixed, how)
                         : mlir::kgen::compile(*fixed, how);
  }
  Error addMessage();
  Expected<std::unique_ptr<Ring>> launch(int64_t capacity);
  Error receive(Ring &ring, size_t number);
  Error exchange();
  Error check(size_t number);
  Error keepOutputs();
  Error time();

  mlir::OwningOpRef<ModuleOp> fixed;
  CpuDevice host;
  Device &device;
  /// Where the reference runs.
  Device &plainDevice;
  DeviceOpener open;
  const JobOptions &options;

  RingProgram program;
  std::vector<Message> messages;
  JobResult result;
};
} // namespace

Error RingJob::addMessage() {
  uint64_t seed = options.seed + messages.size();
  Message &message = messages.emplace_back();
  bool isFirst = messages.size() == 1;
  const Signature &signature = getLayout().signature;
  if (isFirst && options.inputs) {
    for (const TensorSpec &spec : signature.inputs) {
      Expected<const TensorView *> given = findTensor(*options.inputs, spec);
      if (!given)
        return given.takeError();
      message.inputs.push_back(**given);
    }
  } else {
    if (Error error =
            generateInputs(*fixed, signature, seed).moveInto(message.owned))
      return error;
    for (auto [index, tensor] : enumerate(message.owned)) {
      bool isOwn = isFirst || getLayout().request.find(tensor.name);
      message.inputs.push_back(isOwn ? tensor : messages.front().inputs[index]);
      if (!isOwn)
        tensor = HostTensor();
    }
  }
  message.reply.resize(getLayout().reply.bytes);
  return getLayout().request.pack(message.inputs).moveInto(message.request);
}

Expected<std::unique_ptr<Ring>> RingJob::launch(int64_t capacity) {
  Expected<std::unique_ptr<Device>> own = open();
  if (!own)
    return own.takeError();
  return program.launch(
      std::move(*own), messages.front().inputs,
      {.capacity = capacity, .stallTime = Device::defaultTimeout});
}

/// The state that a message leaves is among its outputs, and the next's inputs.
Error RingJob::receive(Ring &ring, size_t number) {
  Message &message = messages[number];
  if (Error error = receiveReply(ring, message.reply))
    return error;
  std::vector<TensorView> fields = getLayout().reply.unpack(message.reply);
  auto field = fields.begin();
  for (const TensorSpec &spec : getLayout().signature.outputs) {
    if (!getLayout().isState(spec.name)) {
      message.outputs.push_back(*field++);
      continue;
    }
    HostTensor &state = message.owned.emplace_back();
    if (Error error = HostTensor::allocate(spec.name, spec.type,
                                           cantFail(spec.getShape({})))
                          .moveInto(state))
      return error;
    if (Error error =
            ring.readState(spec.name, {state.getData(), state.bytes.size()}))
      return error;
    message.outputs.push_back(state);
    if (number + 1 < messages.size())
      for (TensorView &input : messages[number + 1].inputs)
        if (input.name == spec.name)
          input = state;
  }
  return Error::success();
}

Error RingJob::exchange() {
  Expected<std::unique_ptr<Ring>> ring = launch(checkedCapacity);
  if (!ring)
    return ring.takeError();
  result.ring->blocks = (*ring)->getStatus().blocks;
  bool hasState =
      getLayout().reply.fields.size() < getLayout().signature.outputs.size();
  size_t depth = hasState ? 1 : checkedCapacity;
  for (size_t sent = 0, received = 0; received < messages.size(); ++received) {
    for (; sent < std::min(received + depth, messages.size()); ++sent)
      if (Error error = (*ring)->send(messages[sent].request).takeError())
        return error;
    if (Error error = receive(**ring, received))
      return error;
    ++result.ring->messages;
  }
  return Error::success();
}

/// The result keeps the checks of the first of the worst messages.
Error RingJob::check(size_t number) {
  ReferenceLimits limits{.time = options.checkTime / messages.size()};
  auto reference =
      Reference::create(*fixed, plainDevice, limits, options.seed + number);
  if (!reference)
    return reference.takeError();
  const Message &message = messages[number];
  auto checker = Checker::create(*fixed, std::move(*reference), message.inputs);
  if (!checker)
    return checker.takeError();
  Expected<std::vector<OutputCheck>> checks = checker->check(message.outputs);
  if (!checks)
    return checks.takeError();
  for (const OutputCheck &check : *checks) {
    if (result.verdict >= check.getVerdict())
      continue;
    result.verdict = check.getVerdict();
    result.checks = *checks;
    if (!check.fault.empty())
      result.fault = formatv("message {0}: {1}", number, check.fault);
  }
  return Error::success();
}

Error RingJob::keepOutputs() {
  for (const TensorView &output : messages.front().outputs) {
    HostTensor &kept = result.outputs.emplace_back();
    if (Error error =
            HostTensor::allocate(output.name, output.type, output.shape)
                .moveInto(kept))
      return error;
    copy(output.bytes, kept.getData());
  }
  return Error::success();
}

Error RingJob::time() {
  std::vector<RoundTrip> &trips = result.ring->trips;
  Expected<std::unique_ptr<Ring>> ring = launch(/*capacity=*/0);
  if (!ring)
    return ring.takeError();
  const Message &message = messages.front();
  if (Error error =
          timeRing(**ring, message.request).moveInto(trips.emplace_back()))
    return error;
  ring->reset();

  mlir::kgen::CompileOptions ordinary = options.compile;
  ordinary.ring.reset();
  ordinary.onWarning = nullptr;
  Expected<Program> rival = compile(ordinary);
  if (!rival)
    return rival.takeError();
  auto others = timeLaunches(*rival, static_cast<GpuDevice &>(device),
                             getLayout(), message.inputs);
  if (!others)
    return others.takeError();
  append_range(trips, *others);
  return Error::success();
}

Expected<JobResult> RingJob::run() {
  auto start = std::chrono::steady_clock::now();
  if (Error error = compile(options.compile).moveInto(result.program))
    return error;
  result.compileTime = std::chrono::steady_clock::now() - start;
  if (Error error = RingProgram::create(*fixed, result.program, options.compile)
                        .moveInto(program))
    return error;
  result.ring = {getLayout().request.bytes, getLayout().reply.bytes};

  for (int64_t left = options.check ? checkedMessages : 1; left > 0; --left)
    if (Error error = addMessage())
      return error;
  if (Error error = exchange())
    return error;
  if (options.check)
    for (size_t number : seq(messages.size()))
      if (Error error = check(number))
        return error;
  if (Error error = keepOutputs())
    return error;
  if (options.time && !options.compile.forEmulator &&
      result.verdict != Verdict::Wrong)
    if (Error error = time())
      return error;
  return std::move(result);
}

Expected<JobResult> runRingJob(ModuleOp definition, DeviceOpener open,
                               const JobOptions &options) {
  Expected<mlir::kgen::ResolvedSizes> sizes =
      mlir::kgen::resolveSizes(definition);
  if (!sizes)
    return sizes.takeError();
  Expected<std::unique_ptr<Device>> device = open();
  if (!device)
    return device.takeError();
  return RingJob(definition, std::move(*sizes), **device, open, options).run();
}

} // namespace kgen
