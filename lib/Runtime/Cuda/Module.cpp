#include "Module.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"
#include <forward_list>

using namespace llvm;

namespace kgen::cuda {

/// TMA only moves and zeroes elements, so their width is all that matters.
static MapType getMapType(int64_t elementBytes) {
  static constexpr MapType types[] = {MapType::UInt8, MapType::UInt16,
                                      MapType::UInt32, MapType::UInt64};
  return types[Log2_64(elementBytes)];
}

static std::optional<MapSwizzle> getMapSwizzle(unsigned bytes) {
  switch (bytes) {
  case 0:
    return MapSwizzle::None;
  case 32:
    return MapSwizzle::Bytes32;
  case 64:
    return MapSwizzle::Bytes64;
  case 128:
    return MapSwizzle::Bytes128;
  default:
    return std::nullopt;
  }
}

static Error encode(const Context &context, const TensorMap &map,
                    EncodedTensorMap &encoded) {
  if (map.isEmpty())
    return Error::success();
  std::optional<MapSwizzle> swizzle = getMapSwizzle(map.swizzle);
  if (!swizzle || map.box.size() != map.dims.size())
    return badInput("a tensor map needs a swizzle of 0, 32, 64 or 128 bytes, "
                    "and a box of its tensor's rank");
  SmallVector<uint32_t> box(map.box.begin(), map.box.end());
  SmallVector<uint32_t> steps(box.size(), 1);
  if (const std::optional<PixelBox> &pixels = map.pixels) {
    SmallVector<int> lower(pixels->lowerCorner.begin(),
                           pixels->lowerCorner.end());
    SmallVector<int> upper(pixels->upperCorner.begin(),
                           pixels->upperCorner.end());
    copy(pixels->steps, steps.begin() + 1);
    return context.call(
        "encode an im2col tensor map", &Driver::cuTensorMapEncodeIm2col,
        &encoded, getMapType(map.elementBytes), uint32_t(box.size()),
        map.address, map.dims.data(), map.strides.data(), lower.data(),
        upper.data(), box.front(), box.back(), steps.data(),
        MapInterleave::None, *swizzle, MapPromotion::Bytes128, MapFill::Zeros);
  }
  return context.call(
      "encode a tensor map", &Driver::cuTensorMapEncodeTiled, &encoded,
      getMapType(map.elementBytes), uint32_t(box.size()), map.address,
      map.dims.data(), map.strides.data(), box.data(), steps.data(),
      MapInterleave::None, *swizzle, MapPromotion::Bytes128, MapFill::Zeros);
}

static SmallVector<LaunchAttribute, 2> getAttributes(const Grid &grid) {
  using enum LaunchAttribute::Id;
  SmallVector<LaunchAttribute, 2> attributes;
  if (grid.cluster > 1)
    attributes.push_back({ClusterDimension, {unsigned(grid.cluster), 1, 1}});
  if (grid.isCooperative)
    attributes.push_back({Cooperative, {1}});
  if (grid.startsEarly)
    attributes.push_back({ProgrammaticStreamSerialization, {1}});
  return attributes;
}

namespace {

class Module : public Code {
public:
  explicit Module(const Context &context) : context(context), module(context) {}

  Error load(StringRef image) {
    char log[2048] = "";
    JitOption options[] = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
    void *values[] = {log, reinterpret_cast<void *>(sizeof(log) - 1)};
    // PTX must end in a zero byte.
    std::string terminated = image.str();
    Status status = context.invoke(&Driver::cuModuleLoadDataEx, module.out(),
                                   terminated.c_str(), 2U, options, values);
    StringRef details = StringRef(log).trim();
    return context.driver.check(
        status, details.empty() ? "load the kernels"
                                : "load the kernels (" + details.str() + ")");
  }

  Error prepare(const Launch &launch) {
    Kernel &kernel = kernels[launch.kernel];
    if (Error error = context.call(
            "find kernel '" + launch.kernel + "'", &Driver::cuModuleGetFunction,
            &kernel.function, module.get(), launch.kernel.c_str()))
      return error;
    if (launch.grid.sharedBytes <= kernel.sharedBytes)
      return Error::success();
    kernel.sharedBytes = launch.grid.sharedBytes;
    return context.call(
        "give kernel '" + launch.kernel + "' " + Twine(kernel.sharedBytes) +
            " bytes of shared memory",
        &Driver::cuFuncSetAttribute, kernel.function,
        FunctionAttribute::MaxDynamicSharedBytes, int(kernel.sharedBytes));
  }

  Error launch(const KernelCall &call, Stream stream) const override {
    // The driver copies the parameters before the launch returns.
    std::forward_list<EncodedTensorMap> maps;
    SmallVector<void *, 16> parameters;
    for (const Argument &argument : call.arguments) {
      if (const auto *bits = std::get_if<uint64_t>(&argument)) {
        parameters.push_back(const_cast<uint64_t *>(bits));
        continue;
      }
      if (Error error = encode(context, std::get<TensorMap>(argument),
                               maps.emplace_front()))
        return withContext("kernel '" + call.kernel + "'", std::move(error));
      parameters.push_back(&maps.front());
    }

    const Grid &grid = call.grid;
    SmallVector<LaunchAttribute, 2> attributes = getAttributes(grid);
    LaunchConfig config{.grid = {unsigned(grid.blocks), 1, 1},
                        .block = {unsigned(grid.threads), 1, 1},
                        .sharedBytes = unsigned(grid.sharedBytes),
                        .stream = stream,
                        .attributes = attributes.data(),
                        .attributeCount = unsigned(attributes.size())};
    return context.call("launch kernel '" + call.kernel + "'",
                        &Driver::cuLaunchKernelEx, &config,
                        kernels.lookup(call.kernel).function, parameters.data(),
                        nullptr);
  }

  Expected<int64_t> getOccupancy(const Launch &launch) const override {
    int blocks = 0;
    if (Error error =
            context.call("find the occupancy of kernel '" + launch.kernel + "'",
                         &Driver::cuOccupancyMaxActiveBlocksPerMultiprocessor,
                         &blocks, kernels.lookup(launch.kernel).function,
                         int(launch.grid.threads), launch.grid.sharedBytes))
      return error;
    return blocks;
  }

private:
  struct Kernel {
    FunctionHandle function = nullptr;
    int64_t sharedBytes = 0;
  };

  const Context &context;
  Owned<ModuleHandle, &Driver::cuModuleUnload> module;
  StringMap<Kernel> kernels;
};

} // namespace

Expected<std::unique_ptr<Code>> loadModule(const Context &context,
                                           StringRef image, const Plan &plan) {
  auto module = std::make_unique<Module>(context);
  if (plan.launches.empty())
    return module;
  if (Error error = module->load(image))
    return error;
  for (const Launch &launch : plan.launches)
    if (Error error = module->prepare(launch))
      return error;
  return module;
}

} // namespace kgen::cuda
