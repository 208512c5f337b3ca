#include "KGen/Compiler/Installation.h"

#include "CudaToolkit.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Version.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

static Expected<std::string> describeGpu() {
  auto gpu = ::kgen::GpuDevice::open();
  if (!gpu)
    return gpu.takeError();
  const ::kgen::DeviceFacts &facts = (*gpu)->getFacts();
  return formatv("{0}, compute capability {1}.{2}", facts.name,
                 facts.computeCapability / 10, facts.computeCapability % 10);
}

void mlir::kgen::printVersion(raw_ostream &os) {
  auto printFound = [&](StringRef what, Expected<std::string> found) {
    os << formatv("{0,-11}{1}\n", what,
                  found ? *found : "none: " + toString(found.takeError()));
  };
  os << "KGen " KGEN_VERSION ", with LLVM " LLVM_VERSION_STRING " built in\n";
  printFound("library", getLibraryPath());
  printFound("ptxas", describePtxas());
  printFound("libdevice", findLibdevice());
  printFound("GPU", describeGpu());
}
