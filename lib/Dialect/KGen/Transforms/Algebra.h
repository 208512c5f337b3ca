// Takes apart the products and conditions of a kernel that still has one op a
// generic.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_ALGEBRA_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_ALGEBRA_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

struct Factor {
  Value value;
  bool isDivisor = false;
};

/// Whether `value` has the dimension of any of the iotas.
bool variesAlong(Value value, ValueRange iotas);

/// Splits products and quotients, as far as they vary along the iotas.
void collectFactors(Value value, ValueRange along,
                    SmallVectorImpl<Factor> &factors);

Value multiply(KernelBuilder &builder, ArrayRef<Factor> factors, Type type);

std::optional<double> getFloatConstant(Value value);

/// Appends the conditions whose conjunction is `not condition`.
void splitNegation(KernelBuilder &builder, Value condition,
                   SmallVectorImpl<Value> &conjuncts);

/// Whether the conditions all hold anywhere along the iotas. For linear ones
/// that is a formula, and for others a reduction.
Value buildHoldsSomewhere(KernelBuilder &builder, ValueRange conditions,
                          ValueRange along);

/// Appends the condition, over `dims` alone, under which a linear `condition`
/// holds for some index of its other dimensions, unless that is always so.
LogicalResult projectCondition(KernelBuilder &builder, Value condition,
                               ArrayRef<StringAttr> dims,
                               SmallVectorImpl<Value> &projected);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_ALGEBRA_H
