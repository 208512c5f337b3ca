// Memory and kernel parameters hold every element type as an integer.

#ifndef KGEN_CONVERSION_BITS_H
#define KGEN_CONVERSION_BITS_H

#include "mlir/IR/Builders.h"

namespace mlir::kgen {

/// The integer, or vector of integers, that holds `type`. A bool takes a byte.
Type getBitsType(Type type);

/// Both take scalars and vectors.
Value toBits(ImplicitLocOpBuilder &builder, Value value);
Value fromBits(ImplicitLocOpBuilder &builder, Value bits, Type type);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_BITS_H
