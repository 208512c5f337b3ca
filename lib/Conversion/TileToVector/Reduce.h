#ifndef KGEN_CONVERSION_TILETOVECTOR_REDUCE_H
#define KGEN_CONVERSION_TILETOVECTOR_REDUCE_H

#include "Evaluator.h"

namespace mlir::kgen::tile {

/// Reads the inputs in rows along `along`, and gives `evaluator` the results.
void emitReduce(ReduceOp op, StringAttr along, Evaluator &evaluator);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_REDUCE_H
