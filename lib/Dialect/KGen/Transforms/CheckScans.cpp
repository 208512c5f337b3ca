#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/KGen/Transforms/Tiling.h"

using namespace mlir;
using namespace mlir::kgen;

LogicalResult mlir::kgen::checkScans(KernelOp kernel) {
  ScanOp first;
  DenseSet<Value> prefixes;
  for (Operation &op : kernel.getOps()) {
    auto scan = dyn_cast<ScanOp>(op);
    if (scan && !first)
      first = scan;
    if (scan && (scan.getDim() != first.getDim() ||
                 scan.getReverse() != first.getReverse()))
      return op.emitOpError("goes another way than the kernel's first scan");
    if (!scan && llvm::none_of(op.getOperands(), [&](Value operand) {
          return prefixes.contains(operand);
        }))
      continue;
    for (StringAttr dim : getReducedDims(&op))
      if (hasDim(first.getResult(0), dim))
        return op.emitOpError() << "reduces a scan along " << dim
                                << ", which needs the scan to be stored";
    prefixes.insert_range(op.getResults());
  }
  return success();
}
