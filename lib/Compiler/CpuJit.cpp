#include "CpuJit.h"

#include "CodeGen.h"
#include "KGen/Runtime/CpuDevice.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"

#include <bit>

using namespace llvm;
using kgen::CpuDevice;

static std::string getEntryName(StringRef kernel) {
  return (kernel + ".entry").str();
}

static void addEntryPoint(Function &kernel) {
  IRBuilder<> builder(kernel.getContext());
  Type *pointer = builder.getPtrTy();
  Function *entry = Function::Create(
      FunctionType::get(builder.getVoidTy(), pointer, /*isVarArg=*/false),
      GlobalValue::ExternalLinkage, getEntryName(kernel.getName()),
      kernel.getParent());
  builder.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (Argument &parameter : kernel.args()) {
    Value *slot = builder.CreateConstGEP1_32(pointer, entry->getArg(0),
                                             parameter.getArgNo());
    arguments.push_back(builder.CreateLoad(parameter.getType(),
                                           builder.CreateLoad(pointer, slot)));
  }
  // Inlining would only have the kernel optimised twice.
  builder.CreateCall(&kernel, arguments)->setIsNoInline();
  builder.CreateRetVoid();
  kernel.setLinkage(GlobalValue::InternalLinkage);
}

void mlir::kgen::addEntryPoints(Module &module, const ::kgen::Plan &plan) {
  for (const ::kgen::Launch &launch : plan.launches)
    if (!module.getFunction(getEntryName(launch.kernel)))
      addEntryPoint(*module.getFunction(launch.kernel));
}

/// `__truncsfbf2`, which LLVM calls even to move a bf16 and which libgcc may
/// lack. The result is in the low bits of a float register.
static float truncateToBFloat16(float value) {
  uint32_t bits = 0;
  kgen::storeDouble(kgen::ElementType::BFloat16, value, &bits);
  return std::bit_cast<float>(bits);
}

Expected<std::unique_ptr<kgen::Code>>
mlir::kgen::loadObject(StringRef object, const ::kgen::Plan &plan,
                       function_ref<Error(orc::LLJIT &)> define) {
  // A cached program comes to a process that has compiled nothing.
  initializeBackEnds();
  auto created = orc::LLJITBuilder().create();
  if (!created)
    return created.takeError();
  std::shared_ptr<orc::LLJIT> jit = std::move(*created);
  if (Error error = jit->getMainJITDylib().define(orc::absoluteSymbols(
          {{jit->mangleAndIntern("__truncsfbf2"),
            orc::ExecutorSymbolDef::fromPtr(&truncateToBFloat16)}})))
    return error;
  if (Error error = define ? define(*jit) : Error::success())
    return error;
  if (Error error = jit->addObjectFile(MemoryBuffer::getMemBufferCopy(object)))
    return error;

  StringMap<CpuDevice::EntryPoint> entryPoints;
  for (const ::kgen::Launch &launch : plan.launches) {
    auto address = jit->lookup(getEntryName(launch.kernel));
    if (!address)
      return address.takeError();
    entryPoints[launch.kernel] = address->toPtr<CpuDevice::EntryPoint>();
  }
  return CpuDevice::load(std::move(entryPoints), std::move(jit));
}
