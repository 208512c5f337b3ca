#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_PRECOMPUTING_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_PRECOMPUTING_H

#include "KGen/Dialect/KGen/IR/KernelOps.h"

namespace mlir::kgen {

/// Whether an earlier kernel can take over some of what a kernel computes.
bool canPrecompute(KernelOp kernel);

/// Makes an untiled kernel read an operand of its contractions, counted in
/// order, from a new kernel `NAME_operandNUMBER`. That follows the kernel in
/// the module, and comes before it in the operator.
LogicalResult precomputeOperand(KernelOp kernel, int64_t number,
                                function_ref<InFlightDiagnostic()> emitError);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_PRECOMPUTING_H
