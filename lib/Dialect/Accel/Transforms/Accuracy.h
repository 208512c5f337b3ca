#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_ACCURACY_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_ACCURACY_H

#include "Product.h"

namespace mlir::kgen::accel {

/// Whether an intrinsic's operand of that type can take `factor`: exactly, or
/// with the one rounding that the language permits.
bool canTake(ElementType type, const Factor &factor, const Factor &other);

/// Why an accumulator of that type would not give the product's result; empty
/// if it would.
std::string findAccumulatorFault(ElementType type, const Product &product);

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_ACCURACY_H
