#include "KGen/Compiler/Buckets.h"

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Transforms/SizeTable.h"
#include "KGen/Dialect/KGen/Utils/Bucket.h"

using namespace mlir;
using namespace mlir::kgen;

static OperatorOp getOperator(ModuleOp definition) {
  return *definition.getOps<OperatorOp>().begin();
}

static Bucket findBucket(AxisOp axis) {
  return findBucket(axis.getSizeAttr().getInt());
}

static void roundHints(OperatorOp op) {
  DenseMap<Value, int64_t> hints;
  for (AxisOp axis : op.getOps<AxisOp>())
    if (axis.getDynamic())
      hints[axis] = ::findBucket(axis).most;
  // The definition may tie an axis to others, as a window that is no longer
  // than its signal does. Then only the given sizes are known to be valid.
  if (failed(SizeTable::compute(op, hints, [](Location, const Twine &) {})))
    return;
  for (auto [axis, hint] : hints)
    axis.getDefiningOp<AxisOp>().setSize(hint);
}

void mlir::kgen::confineToBuckets(ModuleOp definition) {
  OperatorOp op = getOperator(definition);
  auto builder = OpBuilder::atBlockEnd(op.getBody());
  for (AxisOp axis : op.getOps<AxisOp>())
    if (auto [least, most] = ::findBucket(axis); axis.getDynamic())
      BucketOp::create(builder, axis.getLoc(), axis, least, most);
  roundHints(op);
}

void mlir::kgen::fixSingleSizes(ModuleOp definition) {
  for (BucketOp bucket :
       llvm::make_early_inc_range(getOperator(definition).getOps<BucketOp>())) {
    if (bucket.getLeast() != bucket.getMost())
      continue;
    bucket.getAxis().getDefiningOp<AxisOp>().setDynamic(false);
    bucket.erase();
  }
}
