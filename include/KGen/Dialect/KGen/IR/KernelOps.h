#ifndef KGEN_DIALECT_KGEN_IR_KERNELOPS_H
#define KGEN_DIALECT_KGEN_IR_KERNELOPS_H

#include "KGen/Dialect/KGen/IR/KGenAttrs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/OpImplementation.h"

#define GET_OP_CLASSES
#include "KGen/Dialect/KGen/IR/KernelOps.h.inc"

namespace mlir::kgen {

using Dims = SmallVector<StringAttr>;

/// On a `kgen.statement` that is stored: the number of the kernel that does so.
constexpr StringLiteral kKernelAttrName = "kgen.kernel";

/// On the `scf.forall` of a tiled kernel: the dimension behind each index.
constexpr StringLiteral kWorkDimsAttrName = "kgen.dims";

/// On a `kgen.read` of an intermediate: it counts as a computed operand.
constexpr StringLiteral kMayRoundAttrName = "kgen.may_round";

/// What a kernel takes for an operand of its launch: a memref for a tensor.
Type getKernelArgumentType(Type operand);

/// The names of a tensor's dimensions; none for a scalar.
ArrayRef<StringAttr> getDims(Type type);
inline ArrayRef<StringAttr> getDims(Value value) {
  return getDims(value.getType());
}

inline bool hasDim(Value value, StringAttr dim) {
  return llvm::is_contained(getDims(value), dim);
}

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_IR_KERNELOPS_H
