// Recognises sums of products by their structure.

#ifndef KGEN_MEASURE_CONTRACTION_H
#define KGEN_MEASURE_CONTRACTION_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace kgen {

/// A value, seen through conversions, masks and intermediates that only copy.
struct Factor {
  explicit Factor(mlir::Value value);

  /// The input that it reads, or null if it is computed.
  mlir::kgen::InputOp input;
  /// That read, unless a mask or an intermediate lies on the way.
  mlir::kgen::LoadOp directRead;
  /// The narrowest type on the way, which holds the value exactly.
  mlir::Type type;
};

/// The factors of a contraction's terms, constants aside. Empty for any other
/// reduction.
llvm::SmallVector<Factor> getFactors(mlir::kgen::ReduceOp reduce);

/// The tolerance that the compiler's freedom with a contraction's operands
/// calls for, or 0.
double getContractionTolerance(mlir::kgen::ReduceOp reduce);

/// The tensors and scalars that a definition takes, in order.
llvm::SmallVector<mlir::Value> getArguments(mlir::ModuleOp definition);

} // namespace kgen

#endif // KGEN_MEASURE_CONTRACTION_H
