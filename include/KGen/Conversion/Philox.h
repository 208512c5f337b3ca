#ifndef KGEN_CONVERSION_PHILOX_H
#define KGEN_CONVERSION_PHILOX_H

#include "mlir/IR/Builders.h"

namespace mlir::kgen {

/// What `kgen.uniform` gives, in `arith`. It takes scalars or vectors.
Value buildUniform(ImplicitLocOpBuilder &builder, Value seed, Value counter,
                   Type element);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_PHILOX_H
