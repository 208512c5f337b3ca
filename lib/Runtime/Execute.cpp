#include "KGen/Runtime/Execute.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Footprint.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;

namespace kgen {

static Error checkCount(StringRef what, size_t found, size_t needed) {
  if (found == needed)
    return Error::success();
  return badInput("expected " + Twine(needed) + " " + what + ", but got " +
                  Twine(found));
}

static Error checkAlignment(const Twine &what, Address address,
                            int64_t bytes = tensorAlignment) {
  if (address % bytes == 0)
    return Error::success();
  return badInput(what + " is not aligned to " + Twine(bytes) + " bytes");
}

/// Appends where each tensor lies. A scalar lies nowhere.
static Error locateTensors(StringRef what, ArrayRef<TensorSpec> specs,
                           ArrayRef<uint64_t> values, ArrayRef<int64_t> axes,
                           SmallVectorImpl<Footprint> &footprints) {
  if (Error error = checkCount(what, values.size(), specs.size()))
    return error;
  for (auto [spec, value] : zip_equal(specs, values)) {
    Footprint &own = footprints.emplace_back();
    if (spec.isScalar)
      continue;
    if (Error error = Footprint::get(spec, value, axes).moveInto(own))
      return error;
    if (is_contained(own.shape, 0))
      continue;
    if (Error error =
            checkAlignment("'" + Twine(spec.name) + "'", value,
                           spec.isAligned ? tensorAlignment : own.elementBytes))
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
    spec.strides = parameter.strides;
    Expected<Footprint> memory =
        Footprint::get(spec, getValue(parameter.tensor), bindings.axes);
    if (!memory)
      return memory.takeError();
    TensorMap map{.address = memory->address,
                  .elementBytes = memory->elementBytes,
                  .dims = Shape(reverse(memory->shape)),
                  .strides = Shape(drop_begin(reverse(memory->strides))),
                  .box = Shape(reverse(parameter.box)),
                  .swizzle = parameter.swizzle};
    if (const std::optional<PixelBox> &pixels = parameter.pixels)
      map.pixels = {Shape(reverse(pixels->lowerCorner)),
                    Shape(reverse(pixels->upperCorner)),
                    Shape(reverse(pixels->steps))};
    return map;
  }

  /// The tensor that `parameter` gives access to, if any. All sizes have been
  /// checked by now.
  std::optional<Extent> findTensor(const Parameter &parameter) const {
    const auto *map = std::get_if<TensorMapParameter>(&parameter);
    const auto *operand = map ? &map->tensor : std::get_if<Operand>(&parameter);
    if (!operand || plan.getSpec(*operand).isScalar)
      return std::nullopt;
    Extent extent = cantFail(Footprint::get(plan.getSpec(*operand),
                                            getValue(*operand), bindings.axes))
                        .getExtent();
    // A vector that holds the first element may start ahead of it.
    auto lead = static_cast<int64_t>(extent.address % tensorAlignment);
    return Extent{extent.address - lead, extent.bytes + lead};
  }
};

} // namespace

Expected<int64_t> getWorkspaceBytes(const Plan &plan, ArrayRef<int64_t> axes) {
  Expected<SmallVector<int64_t>> offsets = layOutWorkspace(plan, axes);
  if (!offsets)
    return offsets.takeError();
  return offsets->back();
}

/// `footprints` has the inputs' and then the outputs'. A ring's pure outputs
/// are fields of its outbox, which is one of its inputs.
static Error checkOutputs(const Signature &signature,
                          ArrayRef<Footprint> footprints, bool isRing) {
  for (auto [output, own] : zip_equal(
           signature.outputs, footprints.drop_front(signature.inputs.size()))) {
    if (isRing && !output.updates)
      continue;
    if (output.updates && own.address != footprints[*output.updates].address)
      return badInput("'" + output.name +
                      "' is updated in place, so the output needs the input's "
                      "address");
    for (auto [other, theirs] : zip_equal(
             concat<const TensorSpec>(signature.inputs, signature.outputs),
             footprints))
      if (other.name != output.name && own.overlaps(theirs))
        return badInput("'" + output.name + "' is " +
                        (output.updates ? "updated in place" : "an output") +
                        ", but shares memory with '" + other.name + "'");
  }
  return Error::success();
}

static Error check(const Signature &signature, const Bindings &bindings,
                   bool isRing) {
  SmallVector<Footprint, 8> footprints;
  if (Error error = locateTensors("inputs", signature.inputs, bindings.inputs,
                                  bindings.axes, footprints))
    return error;
  if (Error error = locateTensors("outputs", signature.outputs,
                                  bindings.outputs, bindings.axes, footprints))
    return error;
  if (Error error = checkOutputs(signature, footprints, isRing))
    return error;
  return checkAlignment("the workspace", bindings.workspace);
}

Error checkBindings(const Signature &signature, const Bindings &bindings) {
  return check(signature, bindings, /*isRing=*/false);
}

Error execute(const Plan &plan, const Code &code, const Bindings &bindings,
              Stream stream) {
  Expected<SmallVector<int64_t>> offsets = layOutWorkspace(plan, bindings.axes);
  if (!offsets)
    return offsets.takeError();
  bool isRing =
      !plan.launches.empty() && plan.launches.front().grid.isCooperative;
  if (Error error = check(plan.signature, bindings, isRing))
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
