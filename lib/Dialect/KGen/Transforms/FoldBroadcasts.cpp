// A broadcast view becomes the smaller tensor that its memory holds.

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Simplify.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FOLDBROADCASTSPASS
#include "KGen/Dialect/KGen/Transforms/CallPasses.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

static void shrinkToOne(InputOp input, int64_t dim) {
  for (Operation *user : input->getUsers()) {
    auto load = cast<LoadOp>(user);
    ImplicitLocOpBuilder builder(load.getLoc(), load);
    Integer subscript(builder, load.getSubscripts()[dim]);
    load.getSubscriptsMutable()[dim].set(
        isPlainSubscript(load, dim)
            ? subscript.like(0)
            : subscript.apply<FloorDivOp>(input.getSizes()[dim]));
  }
  ImplicitLocOpBuilder host(input.getLoc(), input);
  input.getSizesMutable()[dim].set(Integer(host, 1));
  auto shape = llvm::to_vector(input.getType().getShape());
  shape[dim] = 1;
  input.getResult().setType(input.getType().clone(shape));
}

namespace {
struct FoldBroadcasts
    : mlir::kgen::impl::FoldBroadcastsPassBase<FoldBroadcasts> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>()) {
      auto views = llvm::filter_to_vector(op.getOps<ViewOp>(), [](ViewOp view) {
        return view.getBroadcast().has_value();
      });
      for (ViewOp view : views) {
        for (int64_t dim : view.getBroadcastAttr().asArrayRef())
          shrinkToOne(view.getTensors().front().getDefiningOp<InputOp>(), dim);
        view.removeBroadcastAttr();
      }
      if (!views.empty())
        simplify(op);
    }
  }
};
} // namespace
