#ifndef KGEN_CONVERSION_ATOMICS_H
#define KGEN_CONVERSION_ATOMICS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::kgen {

/// Combines a scalar with the one at `address`, in no order with other accesses
/// and only among one device's threads. `kind` is `addf`, `addi` or `mins`.
void emitAtomic(ImplicitLocOpBuilder &builder, arith::AtomicRMWKind kind,
                Value address, Value value);

} // namespace mlir::kgen

#endif // KGEN_CONVERSION_ATOMICS_H
