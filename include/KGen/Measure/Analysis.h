// What checking and timing need to know about a definition, read from its IR.

#ifndef KGEN_MEASURE_ANALYSIS_H
#define KGEN_MEASURE_ANALYSIS_H

#include "KGen/Runtime/Plan.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <vector>

namespace kgen {

/// A copy of a definition whose sizes are resolved, with every axis a constant,
/// the dynamic ones too. The rest of this library calls that a fixed
/// definition.
mlir::OwningOpRef<mlir::ModuleOp> fixSizes(mlir::ModuleOp definition);

/// A copy of a fixed definition after `kgen-isolate-reductions`.
mlir::OwningOpRef<mlir::ModuleOp> isolateReductions(mlir::ModuleOp fixed);

/// The least work that a definition asks for.
struct Cost {
  /// Two for each term of a contraction, masked or not. Without contractions,
  /// one for each float operation.
  double flops = 0;
  /// Each input and output once, but of a table no more than is looked up.
  double bytes = 0;
  /// The width of the operands of the largest contraction, or 0.
  unsigned operandBits = 0;
};

Cost getCost(mlir::ModuleOp fixed);

/// What plain loops need to evaluate a definition.
struct PlainCost {
  /// Simple instructions; a call of the math library counts for many.
  double instructions = 0;
  /// The memory of all statements, at 8 bytes an element.
  double bytes = 0;
};

PlainCost getPlainCost(mlir::ModuleOp isolated);

/// The tolerance of each output: its own type's, or the looser one that a
/// permitted rounding on the way to it brings. Integers have none.
std::vector<double> getTolerances(mlir::ModuleOp fixed);

/// A contraction of two inputs that a BLAS library computes in one call.
struct MatrixProduct {
  struct Operand {
    /// The position among the definition's arguments.
    unsigned input;
    /// Whether the summed dimension is the innermost, as in [batch, m, k].
    bool sumsInnermost;
  };
  Operand lhs, rhs;
  ElementType type;
  int64_t batch, m, n, k;
};

struct MatrixProducts {
  std::vector<MatrixProduct> plain;
  /// How many other contractions there are.
  int64_t others = 0;
};

MatrixProducts findMatrixProducts(mlir::ModuleOp fixed,
                                  const Signature &signature);

} // namespace kgen

#endif // KGEN_MEASURE_ANALYSIS_H
