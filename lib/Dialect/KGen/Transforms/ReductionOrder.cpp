#include "ReductionOrder.h"

#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"

using namespace mlir;
using namespace mlir::kgen;

ReductionOrder::ReductionOrder(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    Needs own;
    auto centre = dyn_cast<CentreOp>(op);
    for (Value operand : op->getOperands().drop_back(centre ? 1 : 0)) {
      Operation *producer = operand.getDefiningOp();
      auto theirs = needs.find(producer);
      if (theirs == needs.end())
        continue;
      own.finished.insert_range(theirs->second.finished);
      if (getReducedDims(producer).empty()) {
        own.centres.insert_range(theirs->second.centres);
        continue;
      }
      own.finished.insert(producer);
      for (CentreOp used : theirs->second.centres)
        own.finished.insert(used.getMaximum().getDefiningOp());
    }
    if (centre)
      own.centres.insert(centre);
    if (!getReducedDims(op).empty())
      reductions.push_back(op);
    needs[op] = std::move(own);
  }
}
