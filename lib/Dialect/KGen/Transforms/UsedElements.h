// Zero times a stray NaN is NaN, so a contraction must clear the elements of an
// operand that no output uses. Where each row has bounds of its own, only a
// reduction over the rows can tell which those are.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_USEDELEMENTS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_USEDELEMENTS_H

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

namespace mlir::kgen {

/// On that reduction, which `kgen-prepare-masks` moves to an earlier kernel.
constexpr StringLiteral kUsedAttrName = "kgen.used";

/// `operand`, which has the dimensions `dims`, with zeros where the sum's
/// conditions hold for no output. Null if no earlier kernel could tell.
Value clearUnused(KernelBuilder &builder, Value operand,
                  ArrayRef<StringAttr> dims, MaskOp sum);

/// Whether a value comes from indices and reads alone, element by element.
bool isElementwise(Value value);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_USEDELEMENTS_H
