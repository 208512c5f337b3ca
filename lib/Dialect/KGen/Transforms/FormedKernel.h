// The kernels that kgen-form-kernels has numbered, for the passes that join
// them.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_FORMEDKERNEL_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_FORMEDKERNEL_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"

namespace mlir::kgen {

/// The statements that one kernel stores.
struct FormedKernel {
  /// Those that it evaluates, and the other tensors that they read.
  SetVector<Value> collectTensors() const;
  SmallVector<StatementOp> collectStatements() const;
  bool evaluates(Value tensor) const;

  SmallVector<StatementOp> stored;
};

SmallVector<FormedKernel> collectKernels(OperatorOp op);

/// Numbers the kernels that store anything, in their order.
void numberKernels(ArrayRef<FormedKernel> kernels);

/// Whether only `kernel` reads a statement, and only at whole indices.
bool isPrivate(StatementOp statement, const FormedKernel &kernel,
               ArrayRef<FormedKernel> all);

/// Whether the first indices of two statements walk some tensor along different
/// dimensions, and none along the same. Only where a matrix is square could
/// their shapes suggest that they share rows.
bool runAcross(StatementOp a, StatementOp b);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_FORMEDKERNEL_H
