#include "KGen/Measure/Harness.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace llvm;

namespace kgen {

constexpr int64_t guardBytes = 16 << 10;

/// A NaN in every float type, so that whatever reads it shows.
constexpr uint8_t nanByte = 0xff;
/// Differs from the inputs' margins, which a copy that overruns would write.
constexpr uint8_t outputGuard = 0xa5;
constexpr uint8_t secondPoison = 0x7b;

Expected<GuardedBuffer> GuardedBuffer::allocate(Device &device, int64_t bytes,
                                                uint8_t guard) {
  Expected<Buffer> buffer = Buffer::allocate(
      device, std::min(bytes, INT64_MAX - 2 * guardBytes) + 2 * guardBytes);
  if (!buffer)
    return buffer.takeError();
  if (Error error = device.fill(buffer->getAddress(), guard, buffer->getSize()))
    return error;
  GuardedBuffer guarded;
  guarded.buffer = std::move(*buffer);
  guarded.guard = guard;
  return guarded;
}

Address GuardedBuffer::getAddress() const {
  return buffer.getAddress() + guardBytes;
}

int64_t GuardedBuffer::getSize() const {
  return buffer.getSize() - 2 * guardBytes;
}

Error GuardedBuffer::checkGuards(Device &device, const Twine &name) const {
  std::string margin(guardBytes, 0);
  for (auto [address, side] :
       {std::pair(buffer.getAddress(), "before the start"),
        std::pair(getAddress() + getSize(), "past the end")}) {
    if (Error error = device.copyToHost(margin.data(), address, guardBytes))
      return error;
    if (margin.find_first_not_of(static_cast<char>(guard)) != margin.npos)
      return wrong(Twine("the kernel wrote ") + side + " of " + name);
  }
  return Error::success();
}

Expected<Operands> Operands::create(Device &device, const Signature &signature,
                                    ArrayRef<int64_t> axes,
                                    ArrayRef<TensorView> values) {
  Operands operands;
  for (auto [spec, value] : zip_equal(signature.inputs, values)) {
    auto size = static_cast<int64_t>(value.bytes.size());
    auto buffer = GuardedBuffer::allocate(device, size, nanByte);
    if (!buffer)
      return withContext("input '" + spec.name + "'", buffer.takeError());
    if (Error error =
            device.copyToDevice(buffer->getAddress(), value.bytes.data(), size))
      return error;
    uint64_t bits = 0;
    if (spec.isScalar)
      std::memcpy(&bits, value.bytes.data(), size);
    operands.arguments.push_back(spec.isScalar ? bits : buffer->getAddress());
    operands.inputs.push_back(std::move(*buffer));
  }
  for (const TensorSpec &spec : signature.outputs) {
    Expected<int64_t> size = spec.getByteSize(axes);
    if (!size)
      return size.takeError();
    auto buffer = GuardedBuffer::allocate(device, *size, outputGuard);
    if (!buffer)
      return withContext("output '" + spec.name + "'", buffer.takeError());
    if (spec.updates) {
      operands.updates.emplace_back(*spec.updates, operands.outputs.size());
      operands.arguments[*spec.updates] = buffer->getAddress();
    }
    operands.results.push_back(buffer->getAddress());
    operands.outputs.push_back(std::move(*buffer));
  }
  if (Error error = operands.restore(device))
    return error;
  return operands;
}

Error Operands::restore(Device &device) const {
  for (auto [input, output] : updates)
    if (Error error = device.copy(results[output], inputs[input].getAddress(),
                                  inputs[input].getSize()))
      return error;
  return Error::success();
}

Expected<Executable> Executable::load(const mlir::kgen::Program &program,
                                      Device &device, ArrayRef<int64_t> axes) {
  Expected<std::unique_ptr<Code>> code = mlir::kgen::load(program, device);
  if (!code)
    return code.takeError();
  return create(program.plan, std::move(*code), device, axes);
}

Expected<Executable> Executable::create(Plan plan, std::unique_ptr<Code> code,
                                        Device &device,
                                        ArrayRef<int64_t> axes) {
  Expected<int64_t> size = getWorkspaceBytes(plan, axes);
  if (!size)
    return size.takeError();
  auto workspace = GuardedBuffer::allocate(device, *size, outputGuard);
  if (!workspace)
    return withContext("the workspace", workspace.takeError());
  Executable executable;
  executable.device = &device;
  executable.plan = std::move(plan);
  executable.code = std::move(code);
  executable.axes = axes;
  executable.workspace = std::move(*workspace);
  return executable;
}

Expected<Operands>
Executable::createOperands(ArrayRef<TensorView> inputs) const {
  return Operands::create(*device, plan.signature, axes, inputs);
}

Error Executable::launch(const Operands &operands) const {
  Bindings bindings{axes, operands.arguments, operands.results,
                    workspace.getAddress()};
  return execute(plan, *code, bindings, device->getStream());
}

Expected<std::vector<HostTensor>>
Executable::runPoisoned(const Operands &operands, uint8_t poison,
                        Device::Seconds timeout) const {
  for (const GuardedBuffer &buffer :
       concat<const GuardedBuffer>(operands.outputs, ArrayRef(workspace)))
    if (Error error =
            device->fill(buffer.getAddress(), poison, buffer.getSize()))
      return error;
  if (Error error = operands.restore(*device))
    return error;
  if (Error error = launch(operands))
    return error;
  if (Error error = device->synchronize(timeout))
    return error;

  std::vector<HostTensor> outputs;
  for (auto [spec, buffer] :
       zip_equal(plan.signature.outputs, operands.outputs)) {
    Expected<HostTensor> output = HostTensor::allocate(
        spec.name, spec.type, cantFail(spec.getShape(axes)));
    if (!output)
      return output.takeError();
    if (Error error = device->copyToHost(output->getData(), buffer.getAddress(),
                                         buffer.getSize()))
      return error;
    outputs.push_back(std::move(*output));
  }
  return outputs;
}

Expected<std::vector<HostTensor>>
Executable::run(ArrayRef<TensorView> inputs, Device::Seconds timeout) const {
  Expected<Operands> operands = createOperands(inputs);
  if (!operands)
    return operands.takeError();
  return runPoisoned(*operands, nanByte, timeout);
}

static Error checkUnchanged(Device &device, const GuardedBuffer &buffer,
                            const TensorView &input) {
  std::vector<char> piece(std::min<size_t>(input.bytes.size(), 16 << 20));
  for (size_t at = 0; at < input.bytes.size(); at += piece.size()) {
    StringRef before = input.bytes.substr(at, piece.size());
    if (Error error = device.copyToHost(piece.data(), buffer.getAddress() + at,
                                        static_cast<int64_t>(before.size())))
      return error;
    if (before != StringRef(piece.data(), before.size()))
      return wrong("the kernel changed its input '" + input.name + "'");
  }
  return Error::success();
}

Error Executable::checkSurroundings(const Operands &operands,
                                    ArrayRef<TensorView> inputs) const {
  for (auto [input, buffer] : zip_equal(inputs, operands.inputs)) {
    if (Error error = buffer.checkGuards(*device, "'" + input.name + "'"))
      return error;
    if (Error error = checkUnchanged(*device, buffer, input))
      return error;
  }
  for (auto [spec, buffer] :
       zip_equal(plan.signature.outputs, operands.outputs))
    if (Error error = buffer.checkGuards(*device, "'" + spec.name + "'"))
      return error;
  return workspace.checkGuards(*device, "its workspace");
}

/// The first element from `start` on whose bytes are all `nanByte`.
static std::optional<int64_t> findPoison(const TensorView &tensor,
                                         int64_t start = 0) {
  size_t size = getByteSize(tensor.type);
  auto poison = static_cast<char>(nanByte);
  for (size_t at = start * size;
       (at = tensor.bytes.find(poison, at)) != StringRef::npos;
       at = alignTo(at + 1, size))
    if (at % size == 0 && tensor.bytes.substr(at, size).count(poison) == size)
      return at / size;
  return std::nullopt;
}

/// An element that was poison in the first run may be a true value, such as -1.
/// It is not if it follows the poison to another value in the second.
static Error checkWritten(const TensorView &first, const TensorView &second) {
  size_t size = getByteSize(first.type);
  for (auto at = findPoison(first); at; at = findPoison(first, *at + 1))
    if (second.bytes.substr(*at * size, size) !=
        first.bytes.substr(*at * size, size))
      return wrong(nameElement(first.name, getIndices(first.shape, *at)) +
                   " was not written, or comes from memory that was not");
  return Error::success();
}

Expected<std::vector<HostTensor>>
Executable::runWatched(ArrayRef<TensorView> inputs, Device::Seconds timeout,
                       bool mayRepeat) const {
  Expected<Operands> operands = createOperands(inputs);
  if (!operands)
    return operands.takeError();
  auto outputs = runPoisoned(*operands, nanByte, timeout);
  if (!outputs)
    return outputs.takeError();
  if (Error error = checkSurroundings(*operands, inputs))
    return error;
  if (!mayRepeat ||
      none_of(*outputs, [](auto &output) { return findPoison(output); }))
    return outputs;

  auto again = runPoisoned(*operands, secondPoison, timeout);
  if (!again)
    return again.takeError();
  for (auto [first, second] : zip_equal(*outputs, *again))
    if (Error error = checkWritten(first, second))
      return error;
  return outputs;
}

} // namespace kgen
