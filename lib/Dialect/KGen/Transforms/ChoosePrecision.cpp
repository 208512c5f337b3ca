// Decides in which type an operator computes its floats.

#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "Simplify.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CHOOSEPRECISION
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

static bool holdsFloat64(Type type) {
  return getElementTypeOrSelf(type).isF64();
}

static bool needsFloat64(OperatorOp op) {
  return op.getFloat64() || llvm::any_of(*op.getBody(), [](Operation &nested) {
           return isa<InputOp, ScalarOp, OutputOp>(nested) &&
                  (llvm::any_of(nested.getResultTypes(), holdsFloat64) ||
                   llvm::any_of(nested.getOperandTypes(), holdsFloat64));
         });
}

static void narrowToFloat32(OperatorOp op) {
  Type f32 = Float32Type::get(op.getContext());
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](Float64Type) { return f32; });
  replacer.addReplacement([&](FloatAttr constant) {
    return constant.getType().isF64()
               ? FloatAttr::get(f32, constant.getValueAsDouble())
               : constant;
  });
  replacer.recursivelyReplaceElementsIn(op, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  simplify(op);
}

namespace {

struct ChoosePrecisionPass
    : mlir::kgen::impl::ChoosePrecisionBase<ChoosePrecisionPass> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (!needsFloat64(op))
        narrowToFloat32(op);
  }
};

} // namespace
