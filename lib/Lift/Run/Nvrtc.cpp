#include "../../Compiler/CudaToolkit.h"
#include "../Cuda/Prelude.h"
#include "Compilers.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace llvm;

namespace kgen::lift {
namespace {

/// The part of nvrtc.h that is used here. Each function gives 0 on success.
using Program = struct OpaqueProgram *;
// clang-format off
#define KGEN_NVRTC_FUNCTIONS(F)                                                \
  F(CreateProgram, Program *, const char *source, const char *name,            \
    int headers, const char *const *, const char *const *)                     \
  F(DestroyProgram, Program *)                                                 \
  F(AddNameExpression, Program, const char *)                                  \
  F(CompileProgram, Program, int, const char *const *options)                  \
  F(GetProgramLogSize, Program, size_t *)                                      \
  F(GetProgramLog, Program, char *)                                            \
  F(GetLoweredName, Program, const char *, const char **)                      \
  F(GetCUBINSize, Program, size_t *)                                           \
  F(GetCUBIN, Program, char *)
// clang-format on

struct Nvrtc {
#define KGEN_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  KGEN_NVRTC_FUNCTIONS(KGEN_DECLARE)
#undef KGEN_DECLARE
};

} // namespace

static Expected<Nvrtc> loadNvrtc() {
  Expected<std::string> path = mlir::kgen::findInToolkit("lib64/libnvrtc.so");
  if (!path)
    return path.takeError();
  void *library = dlopen(path->c_str(), RTLD_NOW);
  if (!library)
    return missing(Twine("cannot load NVRTC: ") + dlerror());
  Nvrtc nvrtc;
#define KGEN_BIND(name, ...)                                                   \
  nvrtc.name =                                                                 \
      reinterpret_cast<decltype(nvrtc.name)>(dlsym(library, "nvrtc" #name));   \
  if (!nvrtc.name)                                                             \
    return missing(*path + " lacks nvrtc" #name);
  KGEN_NVRTC_FUNCTIONS(KGEN_BIND)
#undef KGEN_BIND
  return nvrtc;
}

/// Of the toolkit's headers, those for the host are of no use to NVRTC.
static std::string writeDeviceProgram(const Kernel &kernel,
                                      const std::string &headers) {
  std::string text;
  // libclang knew these types without their headers.
  for (auto [word, header] :
       {std::pair("half", "cuda_fp16.h"), {"bfloat16", "cuda_bf16.h"}})
    if (StringRef(kernel.source).contains(word))
      text += std::string("#include <") + header + ">\n";
  auto isForDevice = [&](StringRef header) {
    return !is_contained({"cuda.h", "cuda_runtime.h", "cuda_runtime_api.h",
                          "device_launch_parameters.h", "device_functions.h",
                          "math_constants.h"},
                         header) &&
           !header.starts_with("cublas") && !header.starts_with("curand") &&
           !header.contains("..") && sys::fs::exists(headers + "/" + header);
  };
  return text + getStandardPrelude() +
         dropIncludes(kernel.source, isForDevice) + writeSignatureCheck(kernel);
}

Expected<ForeignKernel> compileForGpu(const Kernel &kernel, GpuDevice &device) {
  Expected<Nvrtc> nvrtc = loadNvrtc();
  if (!nvrtc)
    return nvrtc.takeError();
  Expected<std::string> headers = mlir::kgen::findInToolkit("include");
  if (!headers)
    return headers.takeError();
  Program program = nullptr;
  if (nvrtc->CreateProgram(&program,
                           writeDeviceProgram(kernel, *headers).c_str(),
                           "kernel.cu", 0, nullptr, nullptr))
    return missing("NVRTC cannot start");
  scope_exit destroy([&] { nvrtc->DestroyProgram(&program); });

  std::string architecture =
      "-arch=sm_" + itostr(device.getFacts().computeCapability);
  std::string include = "-I" + *headers;
  const char *options[] = {architecture.c_str(), include.c_str(), "-std=c++17",
                           "-default-device", "-w"};
  std::vector<std::string> names{kernel.name};
  for (const Parameter &parameter : kernel.parameters)
    if (!parameter.symbol.empty())
      names.push_back("&" + parameter.symbol);
  for (const std::string &name : names)
    nvrtc->AddNameExpression(program, name.c_str());
  size_t size = 0;
  if (nvrtc->CompileProgram(program, std::size(options), options) ||
      nvrtc->GetCUBINSize(program, &size)) {
    nvrtc->GetProgramLogSize(program, &size);
    std::string log(size, '\0');
    nvrtc->GetProgramLog(program, log.data());
    return badInput(Twine("NVRTC refuses it: ") + log.c_str());
  }
  std::string cubin(size, '\0');
  nvrtc->GetCUBIN(program, cubin.data());
  for (std::string &name : names)
    if (const char *symbol = nullptr;
        !nvrtc->GetLoweredName(program, name.c_str(), &symbol))
      name = symbol;
  return loadForeignKernel(device, cubin, names.front(),
                           ArrayRef(names).drop_front());
}

} // namespace kgen::lift
