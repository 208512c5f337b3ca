#ifndef KGEN_CONVERSION_TILETOVECTOR_SCAN_H
#define KGEN_CONVERSION_TILETOVECTOR_SCAN_H

#include "Evaluator.h"
#include "KGen/Dialect/KGen/IR/ScanOps.h"

namespace mlir::kgen::tile {

/// Reads the inputs in rows along `along`, and gives `evaluator` the results.
void emitScan(ScanOp op, StringAttr along, Evaluator &evaluator);

} // namespace mlir::kgen::tile

#endif // KGEN_CONVERSION_TILETOVECTOR_SCAN_H
