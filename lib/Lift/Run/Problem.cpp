#include "Problem.h"

#include "KGen/Measure/Inputs.h"
#include "KGen/Measure/Job.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

using namespace llvm;
using Json = nlohmann::ordered_json;

namespace kgen::lift {

Expected<Problem> Problem::create(StringRef definition, const Sizes &sizes,
                                  mlir::MLIRContext &context,
                                  const Device &device, uint64_t seed,
                                  StringRef data) {
  Problem problem;
  if (Error error =
          mlir::kgen::parseDefinition(definition, "definition.json", context)
              .moveInto(problem.module))
    return error;
  Json axes = Json::parse(definition).value("axes", Json::object());
  mlir::kgen::GivenSizes given;
  for (const auto &[name, size] : sizes)
    if (axes[name].is_number())
      given.axes.push_back({name, size});
  if (Error error = mlir::kgen::resolveSizes(*problem.module, given)
                        .moveInto(problem.sizes))
    return error;
  const Signature &signature = problem.sizes.signature;
  if (Error error = getSpareBytes(signature, device).takeError())
    return error;
  problem.fixed = fixSizes(*problem.module);
  if (!data.empty()) {
    if (Error error = SafetensorsFile::open(data).moveInto(problem.file))
      return error;
    if (Error error = findInputs(problem.file->getTensors(), signature)
                          .moveInto(problem.inputs))
      return error;
    return problem;
  }
  if (Error error = generateInputs(*problem.fixed, signature, seed)
                        .moveInto(problem.generated))
    return error;
  problem.inputs = getViews(problem.generated);
  return problem;
}

std::string Problem::describeSizes() const {
  return join(
      map_range(sizes.axes,
                [](auto &axis) { return axis.name + "=" + itostr(axis.size); }),
      " ");
}

/// The frontend evaluates the expressions, as the axes of a definition.
Expected<LaunchShape> Problem::evaluate(const Geometry &geometry) const {
  Json axes = Json::object();
  for (const auto &[name, size] : sizes.axes)
    axes[name] = size;
  std::vector<std::pair<std::string, std::string>> wanted;
  for (auto [prefix, own] :
       {std::pair("gridDim_", &geometry.grid), {"blockDim_", &geometry.block}})
    for (auto [letter, text] : zip(StringRef("xyz"), *own))
      wanted.emplace_back(std::string(prefix) + letter, text);
  wanted.emplace_back("shared_bytes_", geometry.sharedBytes);
  for (const auto &[name, text] : wanted)
    if (text != name)
      axes[name] = text;
  Json definition = Json::parse(R"({"name": "launch", "inputs": {},
    "outputs": {"launch_": {"shape": [], "dtype": "int32"}}, "compute": "launch_ = 0"})");
  definition["axes"] = axes;
  auto module = mlir::kgen::parseDefinition(
      definition.dump(1, ' ', false, Json::error_handler_t::replace), "launch",
      *fixed.get().getContext());
  if (!module)
    return module.takeError();
  auto resolved = mlir::kgen::resolveSizes(**module);
  if (!resolved)
    return resolved.takeError();

  // CUDA's limits, and the shared memory of the largest cards.
  constexpr int64_t limits[] = {INT32_MAX, 65535, 65535,    1024,
                                1024,      64,    227 << 10};
  std::vector<unsigned> values;
  for (auto [entry, limit] : zip_equal(wanted, limits)) {
    int64_t value = find_if(resolved->axes, [&](auto &axis) {
                      return axis.name == entry.first;
                    })->size;
    int64_t least = values.size() < 6;
    if (value < least || value > limit)
      return badInput("the launch's " + StringRef(entry.first).rtrim('_') +
                      " is " + Twine(value) + ", but must be from " +
                      Twine(least) + " to " + Twine(limit));
    values.push_back(value);
  }
  if (int64_t threads = int64_t(values[3]) * values[4] * values[5];
      threads > limits[3])
    return badInput("a block has " + Twine(threads) +
                    " threads, but may have " + Twine(limits[3]));
  return LaunchShape{{values[0], values[1], values[2]},
                     {values[3], values[4], values[5]},
                     values[6]};
}

namespace {
class ForeignCode : public Code {
public:
  ForeignCode(ForeignKernel kernel, LaunchShape shape, Device &device)
      : kernel(std::move(kernel)), shape(shape), device(device) {}

  Error launch(const KernelCall &call, Stream) const override {
    SmallVector<uint64_t, 16> arguments;
    for (const Argument &argument : call.arguments)
      arguments.push_back(std::get<uint64_t>(argument));
    if (!std::exchange(hasLaunched, true))
      if (Error error =
              fillGlobals(ArrayRef(arguments).take_back(kernel.globals.size()),
                          call.tensors))
        return error;
    return kernel.launch(shape,
                         ArrayRef(arguments).drop_back(kernel.globals.size()));
  }

private:
  Error fillGlobals(ArrayRef<Address> sources, ArrayRef<Extent> tensors) const {
    for (auto [global, source] : zip_equal(kernel.globals, sources))
      for (const Extent &tensor : tensors)
        if (tensor.address == source)
          if (Error error = device.copy(global.address, source,
                                        std::min(global.bytes, tensor.bytes)))
            return error;
    return Error::success();
  }

  ForeignKernel kernel;
  LaunchShape shape;
  Device &device;
  /// Globals are filled once, so that copying them is never timed.
  mutable bool hasLaunched = false;
};
} // namespace

/// A pointer that the definition has no use for is null.
static Expected<kgen::Parameter>
findArgument(const Parameter &parameter,
             const mlir::kgen::ResolvedSizes &sizes) {
  const Signature &signature = sizes.signature;
  for (auto [kind, specs] :
       {std::pair(Operand::Kind::Output, &signature.outputs),
        {Operand::Kind::Input, &signature.inputs}})
    for (auto [at, spec] : enumerate(*specs)) {
      if (spec.name != parameter.name)
        continue;
      if (spec.type != parameter.type || spec.isScalar == parameter.isPointer)
        return badInput("'" + spec.name + "' must be a " +
                        (parameter.isPointer ? "tensor" : "scalar") + " of " +
                        getName(parameter.type) + ", as in the kernel");
      return Operand{kind, unsigned(at)};
    }
  if (parameter.isPointer)
    return Size(0);
  for (const auto &[name, size] : sizes.axes)
    if (name == parameter.name && !isFloat(parameter.type)) {
      if (!isUIntN(8 * getByteSize(parameter.type) - 1, size))
        return badInput(name + "=" + Twine(size) +
                        " does not fit the parameter's type");
      return Size(size);
    }
  return badInput("the kernel's parameter '" + parameter.name +
                  "' is neither an axis nor an input of the definition");
}

Expected<Executable> Problem::bind(const Kernel &kernel, ForeignKernel code,
                                   Device &device) const {
  Plan plan{.signature = sizes.signature};
  for (const TensorSpec &spec :
       concat<TensorSpec>(plan.signature.inputs, plan.signature.outputs))
    if (none_of(kernel.parameters,
                [&](auto &each) { return each.name == spec.name; }))
      return badInput("the kernel has no parameter '" + spec.name + "'");
  kgen::Launch &launch = plan.launches.emplace_back();
  launch.kernel = kernel.name;
  for (const Parameter &parameter : kernel.parameters)
    if (Error error = findArgument(parameter, sizes)
                          .moveInto(launch.parameters.emplace_back(Size(0))))
      return error;
  Expected<LaunchShape> shape = evaluate(kernel.geometry);
  if (!shape)
    return shape.takeError();
  return Executable::create(
      std::move(plan),
      std::make_unique<ForeignCode>(std::move(code), *shape, device), device,
      sizes.dynamicAxes);
}

} // namespace kgen::lift
