// A definition at one set of sizes, with inputs, on which kernels can be run.

#ifndef KGEN_LIFT_RUN_PROBLEM_H
#define KGEN_LIFT_RUN_PROBLEM_H

#include "../Kernel.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Measure/Harness.h"
#include "KGen/Runtime/ForeignKernel.h"

namespace kgen::lift {

struct Problem {
  /// `sizes` may name axes that the definition lacks or derives; those are
  /// passed over. The inputs come from the file `data`, unless that is empty.
  static llvm::Expected<Problem> create(llvm::StringRef definition,
                                        const Sizes &sizes,
                                        mlir::MLIRContext &context,
                                        const Device &device, uint64_t seed,
                                        llvm::StringRef data);

  /// Gives each of the kernel's parameters the tensor or the axis of its name.
  llvm::Expected<Executable> bind(const Kernel &kernel, ForeignKernel code,
                                  Device &device) const;
  llvm::Expected<LaunchShape> evaluate(const Geometry &geometry) const;

  /// As in "M=8 N=16".
  std::string describeSizes() const;

  mlir::OwningOpRef<mlir::ModuleOp> module, fixed;
  mlir::kgen::ResolvedSizes sizes;
  std::optional<SafetensorsFile> file;
  std::vector<HostTensor> generated;
  std::vector<TensorView> inputs;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_RUN_PROBLEM_H
