// The host, together with a user's simulator or driver.

#ifndef KGEN_COMPILER_INTRINSICSDEVICE_H
#define KGEN_COMPILER_INTRINSICSDEVICE_H

#include "KGen/Compiler/Program.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Target/Accelerator.h"

namespace mlir::kgen {

/// Where programs note each call of an intrinsic, for whoever outlives it.
struct CallRecord {
  static constexpr int64_t kNone = -1;

  /// The position of the running intrinsic among the target's prototypes.
  int64_t running = kNone;
  int64_t count = 0;
  int64_t arguments[8] = {};
};

class IntrinsicsDevice : public ::kgen::CpuDevice {
public:
  /// The library stays loaded until the process ends. `record` must outlive the
  /// device.
  static llvm::Expected<std::unique_ptr<IntrinsicsDevice>>
  open(const accel::Accelerator &target, llvm::StringRef library,
       volatile CallRecord &record);

  llvm::Expected<std::unique_ptr<::kgen::Code>> load(const Program &program);

private:
  struct Function {
    std::string name;
    size_t arity;
    void *address;
  };

  std::vector<Function> functions;
  volatile CallRecord *record = nullptr;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_INTRINSICSDEVICE_H
