#include "IntrinsicsDevice.h"

#include "CpuJit.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"

#include <dlfcn.h>

using namespace llvm;
using namespace mlir::kgen;

Expected<std::unique_ptr<IntrinsicsDevice>>
IntrinsicsDevice::open(const accel::Accelerator &target, StringRef library,
                       volatile CallRecord &record) {
  // The loader would look for a bare name anywhere but in this folder.
  std::string path = ((library.contains('/') ? "" : "./") + library).str();
  void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return ::kgen::badInput("cannot load the intrinsics: " + Twine(dlerror()));

  auto device = std::make_unique<IntrinsicsDevice>();
  device->record = &record;
  device->facts.name = target.name + " through " + library.str() + ", and CPU";
  for (const accel::Prototype &prototype : target.getPrototypes()) {
    std::string name = prototype.name.str();
    void *address = dlsym(handle, name.c_str());
    if (!address)
      return ::kgen::badInput(library + " exports no function '" + name +
                              "', which the target names in '" +
                              prototype.field +
                              "'; C++ must declare it extern \"C\"");
    device->functions.push_back({name, prototype.parameters.size(), address});
  }
  return device;
}

/// Defines `name` to fill in the record and call the library's function. A
/// pointer is passed as an integer is.
static void defineRelay(Module &module, StringRef name, size_t arity,
                        void *address, int64_t position,
                        volatile CallRecord &record) {
  IRBuilder<> builder(module.getContext());
  Type *word = builder.getInt64Ty();
  auto *type = FunctionType::get(builder.getVoidTy(),
                                 SmallVector<Type *>(arity, word), false);
  auto *relay =
      Function::Create(type, GlobalValue::ExternalLinkage, name, module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", relay));
  auto point = [&](const volatile void *to) {
    return builder.CreateIntToPtr(
        builder.getInt64(reinterpret_cast<uintptr_t>(to)), builder.getPtrTy());
  };
  auto note = [&](volatile int64_t &field, Value *value) {
    builder.CreateStore(value, point(&field), /*isVolatile=*/true);
  };

  SmallVector<Value *> arguments(make_pointer_range(relay->args()));
  for (auto [field, argument] : zip(record.arguments, arguments))
    note(field, argument);
  note(record.count,
       builder.CreateAdd(builder.CreateLoad(word, point(&record.count)),
                         builder.getInt64(1)));
  note(record.running, builder.getInt64(position));
  builder.CreateCall(type, point(address), arguments);
  note(record.running, builder.getInt64(CallRecord::kNone));
  builder.CreateRetVoid();
}

Expected<std::unique_ptr<::kgen::Code>>
IntrinsicsDevice::load(const Program &program) {
  return loadObject(program.code, program.plan, [&](orc::LLJIT &jit) {
    auto context = std::make_unique<LLVMContext>();
    auto relays = std::make_unique<Module>("relays", *context);
    for (auto [position, function] : enumerate(functions))
      defineRelay(*relays, function.name, function.arity, function.address,
                  int64_t(position), *record);
    return jit.addIRModule({std::move(relays), std::move(context)});
  });
}
