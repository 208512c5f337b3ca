// Tells a definition how the tensors of a call lie in memory.

#ifndef KGEN_COMPILER_VIEWS_H
#define KGEN_COMPILER_VIEWS_H

#include "KGen/Frontend/Frontend.h"

namespace mlir::kgen {

/// An input or an output as its owner describes it.
struct GivenView {
  std::string name;
  ::kgen::Shape shape;
  /// In elements.
  ::kgen::Shape strides;
  /// Whether its first element lies at a multiple of 16 bytes.
  bool isAligned = true;
};

/// Adds a `kgen.view` for each tensor that is not dense and aligned. Tensors
/// that differ only in what follows from dynamic axes get equal ones. Gives the
/// strides that the views leave open, under the names that a plan has for them.
///
/// `signature` is that of the definition at its resolved sizes. Fails, naming
/// the tensor, on a wrong shape and on an output that overlaps itself.
llvm::Expected<std::vector<AxisSize>>
addViews(ModuleOp definition, const ::kgen::Signature &signature,
         ArrayRef<GivenView> views);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_VIEWS_H
