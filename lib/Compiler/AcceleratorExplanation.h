// What `kgen-run --explain` prints for a custom accelerator.

#ifndef KGEN_COMPILER_ACCELERATOREXPLANATION_H
#define KGEN_COMPILER_ACCELERATOREXPLANATION_H

#include "Explanation.h"

namespace mlir::kgen {

class AcceleratorExplanation {
public:
  explicit AcceleratorExplanation(MLIRContext *context) : remarks(context) {}

  /// Takes the module after `accel-form-products`.
  void addProducts(ModuleOp module);

  /// Takes it after `accel-legalize-transfers`.
  std::string print(ModuleOp module);

private:
  Explanation remarks;
  /// By kernel: the name of what it computes, and its shape in words.
  llvm::StringMap<std::pair<std::string, std::string>> products;
};

} // namespace mlir::kgen

#endif // KGEN_COMPILER_ACCELERATOREXPLANATION_H
