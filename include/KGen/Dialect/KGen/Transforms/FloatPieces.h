#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_FLOATPIECES_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_FLOATPIECES_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// Whether `splitFloats` would succeed.
bool canSplitFloats(KernelOp kernel);

/// Turns the float32 contractions of an untiled kernel into sums of products of
/// bfloat16 pieces. New kernels `NAME_piecesN` write those; they follow the
/// kernel in the module, and come before it in the operator.
LogicalResult splitFloats(KernelOp kernel,
                          function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_FLOATPIECES_H
