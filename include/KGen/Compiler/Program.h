// What the compiler makes: a plain value, which needs no MLIR context.

#ifndef KGEN_COMPILER_PROGRAM_H
#define KGEN_COMPILER_PROGRAM_H

#include "KGen/Runtime/Device.h"
#include "KGen/Runtime/Plan.h"
#include "KGen/Target/Target.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mlir::kgen {

/// What ptxas says about one kernel.
struct KernelResources {
  std::string name;
  int64_t registers = 0;
  /// The bytes of the stores that spill registers.
  int64_t spillBytes = 0;
  std::vector<std::string> warnings;
};

struct Program {
  /// Each suits one kind of device: the CPU, a GPU and the emulator.
  enum class Format { Object, Cubin, Bitcode };

  Target target;
  ::kgen::Plan plan;
  Format format = Format::Object;
  std::string code;
  /// What a cubin was assembled from.
  std::string ptx;
  /// The schedule that was applied; empty for a road that has none.
  std::string schedule;

  /// Empty unless the code is a cubin.
  std::vector<KernelResources> kernels;
};

Program::Format getFormat(const ::kgen::Device &device);

/// Loads the program's code on a device of the kind that it was compiled for.
/// The result does not refer to `program`.
llvm::Expected<std::unique_ptr<::kgen::Code>> load(const Program &program,
                                                   ::kgen::Device &device);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_PROGRAM_H
