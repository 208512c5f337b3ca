#ifndef KGEN_COMPILER_REGISTRATION_H
#define KGEN_COMPILER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::kgen {

/// Adds every dialect and extension that a stage of the compiler uses.
void registerDialects(DialectRegistry &registry);

/// Makes every pass and pipeline available by name.
void registerPasses();

} // namespace mlir::kgen

#endif // KGEN_COMPILER_REGISTRATION_H
