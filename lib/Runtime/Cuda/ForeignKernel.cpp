#include "KGen/Runtime/ForeignKernel.h"

#include "Context.h"

using namespace llvm;

namespace kgen {
namespace {
using cuda::Driver;

struct Loaded {
  explicit Loaded(Driver driver) : context{driver} {}

  Error load(GpuDevice &device, const std::string &cubin,
             const std::string &symbol);
  Error launch(const LaunchShape &shape, ArrayRef<uint64_t> arguments,
               Stream stream) const;

  cuda::Context context;
  cuda::Owned<cuda::ModuleHandle, &Driver::cuModuleUnload> module{context};
  cuda::FunctionHandle function = nullptr;
};
} // namespace

Error Loaded::load(GpuDevice &device, const std::string &cubin,
                   const std::string &symbol) {
  if (Error error = device.makeCurrent())
    return error;
  // Popping a context is a way to learn which is current.
  context.driver.cuCtxPopCurrent(&context.handle);
  context.driver.cuCtxPushCurrent(context.handle);
  if (Error error =
          context.call("load the kernel", &Driver::cuModuleLoadDataEx,
                       module.out(), cubin.data(), 0U, nullptr, nullptr))
    return error;
  return context.call("find the kernel", &Driver::cuModuleGetFunction,
                      &function, module.get(), symbol.c_str());
}

Error Loaded::launch(const LaunchShape &shape, ArrayRef<uint64_t> arguments,
                     Stream stream) const {
  constexpr unsigned freeSharedBytes = 48 << 10;
  if (shape.sharedBytes > freeSharedBytes)
    if (Error error = context.call(
            "give the kernel its shared memory", &Driver::cuFuncSetAttribute,
            function, cuda::FunctionAttribute::MaxDynamicSharedBytes,
            int(shape.sharedBytes)))
      return error;
  SmallVector<void *, 16> parameters;
  for (const uint64_t &argument : arguments)
    parameters.push_back(const_cast<uint64_t *>(&argument));
  const auto &[grid, block, sharedBytes] = shape;
  cuda::LaunchConfig config{.grid = {grid[0], grid[1], grid[2]},
                            .block = {block[0], block[1], block[2]},
                            .sharedBytes = sharedBytes,
                            .stream = stream};
  return context.call("launch the kernel", &Driver::cuLaunchKernelEx, &config,
                      function, parameters.data(), nullptr);
}

Expected<ForeignKernel> loadForeignKernel(GpuDevice &device,
                                          const std::string &cubin,
                                          const std::string &symbol,
                                          ArrayRef<std::string> globals) {
  Expected<Driver> driver = Driver::load();
  if (!driver)
    return driver.takeError();
  auto loaded = std::make_shared<Loaded>(*driver);
  if (Error error = loaded->load(device, cubin, symbol))
    return error;
  ForeignKernel kernel;
  for (const std::string &name : globals) {
    Address address = 0;
    size_t bytes = 0;
    if (Error error = loaded->context.call(
            "find '" + name + "'", &Driver::cuModuleGetGlobal, &address, &bytes,
            loaded->module.get(), name.c_str()))
      return error;
    kernel.globals.push_back({address, static_cast<int64_t>(bytes)});
  }
  kernel.launch = [loaded, &device](const LaunchShape &shape,
                                    ArrayRef<uint64_t> arguments) {
    return loaded->launch(shape, arguments, device.getStream());
  };
  return kernel;
}

} // namespace kgen
