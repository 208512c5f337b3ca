#include "Kernel.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include <cstring>

using namespace llvm;

namespace kgen::ring {

constexpr int64_t usualCapacity = 256, largestCapacity = 1 << 20;
constexpr int64_t usualQueueBytes = 64 << 20;
constexpr int64_t largestQueueBytes = int64_t{16} << 30;
/// Each block makes every grid barrier slower.
constexpr int64_t usualBlocksPerMultiprocessor = 4;

static uint64_t toNanoseconds(Device::Seconds time, bool isPersistent) {
  constexpr double never = 0x1p62;
  return uint64_t(isPersistent ? never : std::min(time.count() * 1e9, never));
}

Kernel::Kernel(const RingPlan &ring, std::unique_ptr<Device> device)
    : layout(ring.layout), plan(ring.plan), device(std::move(device)),
      inputs(plan.signature.inputs.size()) {}

Expected<std::unique_ptr<Kernel>> Kernel::create(const RingPlan &plan,
                                                 std::unique_ptr<Device> device,
                                                 Ring::Loader load,
                                                 ArrayRef<TensorView> resident,
                                                 const RingOptions &options) {
  std::unique_ptr<Kernel> kernel(new Kernel(plan, std::move(device)));
  if (Error error = kernel->chooseCapacity(options.capacity))
    return error;
  if (Error error = load(*kernel->device).moveInto(kernel->code))
    return error;
  if (Error error = kernel->chooseBlocks(options.blocks, plan.leastBlocks))
    return error;
  if (Error error = kernel->bindQueue())
    return error;
  if (Error error = kernel->bindTensors(resident))
    return error;
  for (auto [input, time] : {std::pair(RingInput::IdleTime, options.idleTime),
                             std::pair(RingInput::StayTime, options.stayTime)})
    kernel->inputs[kernel->getIndex(input)] =
        toNanoseconds(time, options.isPersistent);
  return kernel;
}

/// After a time-out, the device lets its memory go without waiting.
Kernel::~Kernel() { consumeError(device->synchronize(Device::Seconds(1))); }

Error Kernel::chooseCapacity(int64_t asked) {
  int64_t bytes = layout.request.getSlotBytes() + layout.reply.getSlotBytes();
  int64_t most = std::min(largestCapacity, largestQueueBytes / bytes);
  if (asked < 0 || asked > most)
    return badInput(formatv("the capacity is {0}, but may be at most {1} for "
                            "these messages, and not negative",
                            asked, most));
  capacity =
      asked ? asked
            : std::clamp<int64_t>(usualQueueBytes / bytes, 2, usualCapacity);
  return Error::success();
}

Error Kernel::chooseBlocks(int64_t asked, int64_t least) {
  Launch &launch = plan.launches.front();
  Expected<int64_t> occupancy = code->getOccupancy(launch);
  if (!occupancy)
    return occupancy.takeError();
  const DeviceFacts &facts = device->getFacts();
  int64_t room = *occupancy * facts.processors;
  if (asked != 0 && asked < least)
    return badInput(
        formatv("the ring is given {0} blocks, but needs {1}", asked, least));
  if (std::max(asked, least) > room)
    return badInput(formatv("a grid of {0} blocks cannot be co-resident: {1} "
                            "has room for {2} of this ring's",
                            std::max(asked, least), facts.name, room));
  int64_t usual =
      std::clamp(usualBlocksPerMultiprocessor * facts.processors, least, room);
  launch.grid.blocks = std::min(launch.grid.blocks, asked ? asked : usual);
  launch.grid.isCooperative = true;
  return Error::success();
}

/// The memory is cleared.
Expected<Address> Kernel::allocate(int64_t bytes, bool isMapped) {
  Expected<Buffer> buffer = isMapped ? Buffer::allocateMapped(*device, bytes)
                                     : Buffer::allocate(*device, bytes);
  if (!buffer)
    return buffer.takeError();
  Address address = buffers.emplace_back(std::move(*buffer)).getAddress();
  if (isMapped)
    std::memset(reinterpret_cast<void *>(address), 0, bytes);
  else if (Error error = device->fill(address, 0, bytes))
    return error;
  return address;
}

Error Kernel::bindQueue() {
  for (RingInput input :
       enum_seq_inclusive(RingInput::Control, RingInput::Outbox,
                          force_iteration_on_noniterable_enum)) {
    size_t index = getIndex(input);
    int64_t bytes =
        cantFail(plan.signature.inputs[index].getByteSize(capacity));
    if (Error error = allocate(bytes, /*isMapped=*/input < RingInput::Board)
                          .moveInto(inputs[index]))
      return error;
  }
  return Error::success();
}

/// A tensor's address, or a scalar's bits.
Expected<uint64_t> Kernel::bindInput(const TensorSpec &spec,
                                     ArrayRef<TensorView> resident) {
  if (const MessageLayout::Field *field = layout.request.find(spec.name))
    return spec.isScalar ? 0
                         : inputs[getIndex(RingInput::Inbox)] + field->offset;
  Expected<const TensorView *> tensor = findTensor(resident, spec);
  if (!tensor)
    return tensor.takeError();
  StringRef bytes = (*tensor)->bytes;
  uint64_t value = 0;
  if (spec.isScalar) {
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  if (Error error = allocate(std::ssize(bytes)).moveInto(value))
    return error;
  if (Error error =
          device->copyToDevice(value, bytes.data(), std::ssize(bytes)))
    return error;
  return value;
}

Error Kernel::bindTensors(ArrayRef<TensorView> resident) {
  for (auto [spec, value] : zip_first(layout.signature.inputs, inputs))
    if (Error error = bindInput(spec, resident).moveInto(value))
      return error;
  for (const TensorSpec &spec : plan.signature.outputs) {
    const MessageLayout::Field *field = layout.reply.find(spec.name);
    outputs.push_back(field
                          ? inputs[getIndex(RingInput::Outbox)] + field->offset
                          : inputs[*spec.updates]);
  }
  Expected<int64_t> bytes = getWorkspaceBytes(plan, capacity);
  return bytes ? allocate(*bytes).moveInto(workspace) : bytes.takeError();
}

Error Kernel::start() {
  inputs[getIndex(RingInput::Launch)] = launches + 1;
  Error error = execute(plan, *code, {capacity, inputs, outputs, workspace},
                        device->getStream());
  if (!error)
    ++launches;
  return error;
}

bool Kernel::isRunning() const {
  int64_t latest = launches;
  return int64_t(
             std::atomic_ref(getPointer<RingControl>(RingInput::Control)->left)
                 .load()) < latest;
}

void Kernel::askToLeave() {
  std::atomic_ref(getPointer<RingControl>(RingInput::Control)->leave)
      .store(launches);
}

Error Kernel::readState(StringRef name, MutableArrayRef<char> to) {
  if (!layout.isState(name))
    return badInput("'" + name + "' is no tensor that is updated in place");
  unsigned index = *layout.signature.findInput(name);
  int64_t bytes = cantFail(layout.signature.inputs[index].getByteSize({}));
  if (std::ssize(to) != bytes)
    return badInput(
        formatv("'{0}' has {1} bytes, not {2}", name, bytes, to.size()));
  return device->copyToHost(to.data(), inputs[index], bytes);
}

} // namespace kgen::ring
