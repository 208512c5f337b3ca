#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_SAMPLEOUTPUTS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_SAMPLEOUTPUTS_H

#include "KGen/Dialect/KGen/IR/DefinitionOps.h"

namespace mlir::kgen {

/// Does what `kgen-sample-outputs` describes, to an operator with static
/// ranges. Returns, for each new input, the size that it lists positions of.
SmallVector<int64_t> sampleOutputs(OperatorOp op, int64_t limit);

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_SAMPLEOUTPUTS_H
