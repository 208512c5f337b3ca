// Fits a definition to the buckets that the sizes of its dynamic axes fall in.

#ifndef KGEN_COMPILER_BUCKETS_H
#define KGEN_COMPILER_BUCKETS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::kgen {

/// Confines each dynamic axis to the bucket of its size, and gives it the
/// bucket's hint, so that all the sizes of a bucket lead to one module.
void confineToBuckets(ModuleOp definition);

/// Makes each axis static whose bucket has just one size.
void fixSingleSizes(ModuleOp definition);

} // namespace mlir::kgen

#endif // KGEN_COMPILER_BUCKETS_H
