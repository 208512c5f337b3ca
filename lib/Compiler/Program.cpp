// Which kind of code each kind of device takes.

#include "KGen/Compiler/Program.h"

#include "CpuJit.h"
#include "IntrinsicsDevice.h"
#include "KGen/Emulator/Emulator.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/GpuDevice.h"

using namespace mlir::kgen;

Program::Format mlir::kgen::getFormat(const ::kgen::Device &device) {
  if (dynamic_cast<const ::kgen::GpuDevice *>(&device))
    return Program::Format::Cubin;
  if (dynamic_cast<const ::kgen::Emulator *>(&device))
    return Program::Format::Bitcode;
  return Program::Format::Object;
}

/// A cubin runs only on its target's generation; the driver compiles PTX for
/// later ones.
static llvm::Expected<std::unique_ptr<::kgen::Code>>
loadOnGpu(const Program &program, ::kgen::GpuDevice &gpu) {
  bool isSameGeneration = gpu.getFacts().computeCapability / 10 ==
                          program.target.computeCapability / 10;
  return gpu.load(isSameGeneration ? program.code : program.ptx, program.plan);
}

llvm::Expected<std::unique_ptr<::kgen::Code>>
mlir::kgen::load(const Program &program, ::kgen::Device &device) {
  auto *intrinsics = dynamic_cast<IntrinsicsDevice *>(&device);
  bool needsIntrinsics = !program.target.file.empty();
  if (program.format != getFormat(device) || (needsIntrinsics && !intrinsics))
    return ::kgen::badInput("a program compiled for " + program.target.name +
                            " cannot run on " + device.getFacts().name);
  switch (program.format) {
  case Program::Format::Object:
    return needsIntrinsics ? intrinsics->load(program)
                           : loadObject(program.code, program.plan);
  case Program::Format::Cubin:
    return loadOnGpu(program, static_cast<::kgen::GpuDevice &>(device));
  case Program::Format::Bitcode:
    return static_cast<::kgen::Emulator &>(device).load(program.code);
  }
  llvm_unreachable("unknown format");
}
