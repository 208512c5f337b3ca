// Compiles translated kernels, with the host's libm in the place of libdevice.

#include "Jit.h"
#include "KGen/Runtime/ElementType.h"
#include "KGen/Runtime/Error.h"
#include "Translate.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"
#include <bit>
#include <cmath>
#include <dlfcn.h>

using namespace kgen;
using namespace kgen::emulator;
using namespace llvm;

template <typename Float>
static Float reciprocalRoot(Float x) {
  return 1 / std::sqrt(x);
}

/// LLVM expects the result in the low bits of a float register.
template <typename Float>
static float roundToBFloat16(Float value) {
  uint32_t bits = 0;
  storeDouble(ElementType::BFloat16, value, &bits);
  return std::bit_cast<float>(bits);
}

/// Takes a libdevice function's name without its `__nv_`.
static void *findInLibm(StringRef name) {
  name.consume_front("fast_");
  if (name == "rsqrtf")
    return reinterpret_cast<void *>(reciprocalRoot<float>);
  if (name == "rsqrt")
    return reinterpret_cast<void *>(reciprocalRoot<double>);
  StringRef hostName = StringSwitch<StringRef>(name)
                           .Case("isnand", "isnan")
                           .Case("isinfd", "isinf")
                           .Case("isfinited", "finite")
                           .Default(name);
  return dlsym(RTLD_DEFAULT, hostName.str().c_str());
}

static Error defineLibrary(orc::LLJIT &jit, const Module &module) {
  orc::SymbolMap symbols;
  auto define = [&](StringRef name, auto *function) {
    symbols[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                          JITSymbolFlags::Exported};
  };
  define("__truncsfbf2", roundToBFloat16<float>);
  define("__truncdfbf2", roundToBFloat16<double>);
  for (const Function &function : module) {
    StringRef name = function.getName();
    if (function.use_empty() || !name.consume_front("__nv_"))
      continue;
    void *address = findInLibm(name);
    if (!address)
      return badInput("the emulator does not know the function " +
                      function.getName());
    define(function.getName(), address);
  }
  return jit.getMainJITDylib().define(orc::absoluteSymbols(symbols));
}

static Expected<std::unique_ptr<orc::LLJIT>> createJit() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  auto machine = orc::JITTargetMachineBuilder::detectHost();
  if (!machine)
    return machine.takeError();
  machine->setCodeGenOptLevel(CodeGenOptLevel::None);
  // These round to bfloat16 but flush subnormals, which the GPU keeps.
  machine->addFeatures({"-avx512bf16", "-avxneconvert"});
  return orc::LLJITBuilder().setJITTargetMachineBuilder(*machine).create();
}

Expected<CompiledKernels> emulator::compileKernels(StringRef bitcode) {
  auto context = std::make_unique<LLVMContext>();
  context->setDiscardValueNames(true);
  std::unique_ptr<Module> module;
  if (Error error =
          parseBitcodeFile({bitcode, "kernels"}, *context).moveInto(module))
    return error;
  std::unique_ptr<orc::LLJIT> jit;
  if (Error error = createJit().moveInto(jit))
    return error;
  module->setTargetTriple(jit->getTargetTriple());
  module->setDataLayout(jit->getDataLayout());

  CompiledKernels compiled;
  if (Error error = translateForHost(*module).moveInto(compiled.kernels))
    return error;
  if (Error error = defineLibrary(*jit, *module))
    return error;
  if (Error error = jit->addIRModule({std::move(module), std::move(context)}))
    return error;
  for (Kernel &kernel : compiled.kernels) {
    Expected<orc::ExecutorAddr> address = jit->lookup(kernel.name);
    if (!address)
      return address.takeError();
    kernel.entry = address->toPtr<decltype(kernel.entry)>();
  }
  compiled.code = std::move(jit);
  return compiled;
}
