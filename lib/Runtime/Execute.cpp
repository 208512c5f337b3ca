#include "KGen/Runtime/Execute.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen {

static Error checkCount(StringRef what, size_t found, size_t needed) {
  if (found == needed)
    return Error::success();
  return badInput("expected " + Twine(needed) + " " + what + ", but got " +
                  Twine(found));
}

static Error checkAlignment(const Twine &what, Address address) {
  if (address % tensorAlignment == 0)
    return Error::success();
  return badInput(what + " is not aligned to " + Twine(tensorAlignment) +
                  " bytes");
}

static Error checkTensors(StringRef what, ArrayRef<TensorSpec> specs,
                          ArrayRef<uint64_t> values, ArrayRef<int64_t> axes) {
  if (Error error = checkCount(what, values.size(), specs.size()))
    return error;
  for (auto [spec, value] : zip_equal(specs, values)) {
    if (spec.isScalar)
      continue;
    if (Error error = spec.getShape(axes).takeError())
      return error;
    if (Error error = checkAlignment("'" + Twine(spec.name) + "'", value))
      return error;
  }
  return Error::success();
}

/// Where each tensor of the workspace starts, and last where they end.
static Expected<SmallVector<int64_t>> layOutWorkspace(const Plan &plan,
                                                      ArrayRef<int64_t> axes) {
  if (Error error = checkCount("dynamic axes", axes.size(),
                               plan.signature.dynamicAxes.size()))
    return error;
  SmallVector<int64_t> offsets = {0};
  for (const TensorSpec &spec : plan.workspace) {
    Expected<int64_t> bytes = spec.getByteSize(axes);
    if (!bytes)
      return bytes.takeError();
    uint64_t end = offsets.back() + alignTo(*bytes, bufferAlignment);
    if (end > INT64_MAX)
      return badInput("the workspace's size overflows 64 bits");
    offsets.push_back(int64_t(end));
  }
  return offsets;
}

namespace {

/// Gives each kind of parameter its value in one run.
struct Resolver {
  const Plan &plan;
  const Bindings &bindings;
  ArrayRef<int64_t> workspaceOffsets;

  uint64_t getValue(Operand operand) const {
    switch (operand.kind) {
    case Operand::Kind::Input:
      return bindings.inputs[operand.index];
    case Operand::Kind::Output:
      return bindings.outputs[operand.index];
    case Operand::Kind::Workspace:
      return bindings.workspace + workspaceOffsets[operand.index];
    }
    llvm_unreachable("unknown kind of operand");
  }

  Expected<Argument> operator()(Operand operand) const {
    return getValue(operand);
  }

  Expected<Argument> operator()(const Size &size) const {
    Expected<int64_t> value = size.evaluate(bindings.axes);
    if (!value)
      return value.takeError();
    return uint64_t(*value);
  }

  Expected<Argument> operator()(const TensorMapParameter &parameter) const {
    TensorSpec spec = plan.getSpec(parameter.tensor);
    if (!parameter.view.empty())
      spec.shape = parameter.view;
    Expected<Shape> shape = spec.getShape(bindings.axes);
    if (!shape)
      return shape.takeError();
    TensorMap map{.address = getValue(parameter.tensor),
                  .elementBytes = getByteSize(spec.type),
                  .dims = Shape(reverse(*shape)),
                  .box = Shape(reverse(parameter.box)),
                  .swizzle = parameter.swizzle};
    if (const std::optional<PixelBox> &pixels = parameter.pixels)
      map.pixels = {Shape(reverse(pixels->lowerCorner)),
                    Shape(reverse(pixels->upperCorner)),
                    Shape(reverse(pixels->steps))};
    int64_t stride = map.elementBytes;
    for (size_t dim = 1; dim < map.dims.size(); ++dim) {
      stride *= map.dims[dim - 1];
      map.strides.push_back(stride);
    }
    return map;
  }

  /// The tensor that `parameter` gives access to, if any. All sizes have been
  /// checked by now.
  std::optional<Extent> findTensor(const Parameter &parameter) const {
    const auto *map = std::get_if<TensorMapParameter>(&parameter);
    const auto *operand = map ? &map->tensor : std::get_if<Operand>(&parameter);
    if (!operand || plan.getSpec(*operand).isScalar)
      return std::nullopt;
    return Extent{getValue(*operand),
                  cantFail(plan.getSpec(*operand).getByteSize(bindings.axes))};
  }
};

} // namespace

Expected<int64_t> getWorkspaceBytes(const Plan &plan, ArrayRef<int64_t> axes) {
  Expected<SmallVector<int64_t>> offsets = layOutWorkspace(plan, axes);
  if (!offsets)
    return offsets.takeError();
  return offsets->back();
}

static Error checkUpdates(const Signature &signature,
                          const Bindings &bindings) {
  auto getExtent = [&](const TensorSpec &spec, Address address) {
    return Extent{address, cantFail(spec.getByteSize(bindings.axes))};
  };
  for (auto [output, address] :
       zip_equal(signature.outputs, bindings.outputs)) {
    if (!output.updates)
      continue;
    if (address != bindings.inputs[*output.updates])
      return badInput("'" + output.name +
                      "' is updated in place, so the output needs the input's "
                      "address");
    for (auto [other, value] : zip_equal(
             concat<const TensorSpec>(signature.inputs, signature.outputs),
             concat<const uint64_t>(bindings.inputs, bindings.outputs)))
      if (!other.isScalar && other.name != output.name &&
          getExtent(output, address).overlaps(getExtent(other, value)))
        return badInput("'" + output.name +
                        "' is updated in place, but shares memory with '" +
                        other.name + "'");
  }
  return Error::success();
}

Error checkBindings(const Signature &signature, const Bindings &bindings) {
  if (Error error = checkTensors("inputs", signature.inputs, bindings.inputs,
                                 bindings.axes))
    return error;
  if (Error error = checkTensors("outputs", signature.outputs, bindings.outputs,
                                 bindings.axes))
    return error;
  if (Error error = checkUpdates(signature, bindings))
    return error;
  return checkAlignment("the workspace", bindings.workspace);
}

Error execute(const Plan &plan, const Code &code, const Bindings &bindings,
              Stream stream) {
  Expected<SmallVector<int64_t>> offsets = layOutWorkspace(plan, bindings.axes);
  if (!offsets)
    return offsets.takeError();
  if (Error error = checkBindings(plan.signature, bindings))
    return error;

  Resolver resolver{plan, bindings, *offsets};
  for (const Launch &launch : plan.launches) {
    if (launch.grid.blocks == 0)
      continue;
    KernelCall call{launch.kernel, launch.grid, {}};
    call.arguments.resize(launch.parameters.size());
    for (auto [parameter, argument] :
         zip_equal(launch.parameters, call.arguments))
      if (Error error = std::visit(resolver, parameter).moveInto(argument))
        return error;
    for (const Parameter &parameter : launch.parameters)
      if (std::optional<Extent> tensor = resolver.findTensor(parameter))
        call.tensors.push_back(*tensor);
    if (Error error = code.launch(call, stream))
      return error;
  }
  return Error::success();
}

} // namespace kgen
