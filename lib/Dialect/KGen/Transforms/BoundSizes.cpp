// Carries the ranges of dynamic axes into the kernels that take their sizes.

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Utils/HostTensors.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_BOUNDSIZESPASS
#include "KGen/Dialect/KGen/Transforms/CallPasses.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

static void clamp(Value size, int64_t least, int64_t most) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(size.getUses()));
  ImplicitLocOpBuilder builder(size.getLoc(), size.getContext());
  builder.setInsertionPointAfterValue(size);
  Value clamped = Integer(builder, size).max(least).min(most);
  for (OpOperand *use : uses)
    use->set(clamped);
}

static void boundSizes(OperatorOp op) {
  // The host's own sizes stay as they are, so that one outside its bucket
  // cannot pass for one inside.
  OwningOpRef<OperatorOp> copy = op.clone();
  for (BucketOp bucket : copy->getOps<BucketOp>())
    clamp(bucket.getAxis(), bucket.getLeastAttr().getInt(),
          bucket.getMostAttr().getInt());
  tile::RangeAnalysis ranges(*copy);
  for (auto [launch, bounded] :
       llvm::zip(op.getOps<LaunchOp>(), copy->getOps<LaunchOp>()))
    for (auto [argument, given] :
         llvm::zip(getKernel(launch).getBody()->getArguments(),
                   bounded.getOperands()))
      if (given.getType().isInteger(64))
        if (auto [least, most] = ranges.getBounds(given); most < INT64_MAX)
          clamp(argument, least, most);
  for (BucketOp bucket : llvm::make_early_inc_range(op.getOps<BucketOp>()))
    bucket.erase();
}

namespace {
struct BoundSizes : mlir::kgen::impl::BoundSizesPassBase<BoundSizes> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (!op.getOps<BucketOp>().empty())
        boundSizes(op);
  }
};
} // namespace
