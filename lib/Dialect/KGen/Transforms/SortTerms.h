#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_SORTTERMS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_SORTTERMS_H

#include "KGen/Dialect/KGen/IR/DependentOps.h"

namespace mlir::kgen {

/// If a scatter adds whole rows, replaces it by one that sorts them by place
/// and sends each place one sum. Says whether it did.
bool trySortTerms(ScatterOp scatter);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_SORTTERMS_H
