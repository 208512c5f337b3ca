#include "WidenAccumulator.h"

#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {
/// Where an accumulator enters an op or a loop, and where it leaves.
struct Passage {
  OpOperand *init;
  Value result;
};
} // namespace

/// The passage through the loop around `inner`, if that loop only carries it.
static std::optional<Passage> getOuterPassage(Passage inner) {
  auto loop = dyn_cast<scf::ForOp>(inner.init->getOwner()->getParentOp());
  auto carried = dyn_cast<BlockArgument>(inner.init->get());
  if (!loop || !carried || !carried.hasOneUse() || !inner.result.hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried) != &*inner.result.use_begin())
    return std::nullopt;
  return Passage{loop.getTiedLoopInit(carried),
                 loop.getTiedLoopResult(carried)};
}

/// The type of the result of `op`, with the input's whole `dim` too.
static Type getWideType(tile::ReduceOp op, StringAttr dim) {
  Type input = op.getInputs().front().getType();
  Dims dims;
  SmallVector<int64_t> shape;
  for (StringAttr each : getDims(input)) {
    if (each != dim && !hasDim(op.getResult(0), each))
      continue;
    dims.push_back(each);
    shape.push_back(getTileSize(each == dim ? input : op.getType(0), each));
  }
  return RankedTensorType::get(shape, getElementTypeOrSelf(input),
                               OverAttr::get(op.getContext(), dims));
}

/// Only a combiner of one op has an identity that upstream knows.
static std::optional<TypedAttr> getIdentity(tile::ReduceOp op) {
  Block &body = *op.getBody();
  if (op.getNumResults() != 1 || body.getOperations().size() != 2)
    return std::nullopt;
  return arith::getNeutralElement(&body.front());
}

void tile::widenAccumulator(tile::ReduceOp op, StringAttr dim) {
  std::optional<TypedAttr> identity = getIdentity(op);
  if (!identity || !dim || hasDim(op.getResult(0), dim))
    return;
  SmallVector<Passage> passages{{&op.getInitsMutable()[0], op.getResult(0)}};
  while (std::optional<Passage> outer = getOuterPassage(passages.back()))
    passages.push_back(*outer);
  if (passages.size() == 1)
    return;

  auto [init, partial] = passages.back();
  OpBuilder builder(op.getContext());
  builder.setInsertionPointAfter(init->getOwner());
  auto total = cast<tile::ReduceOp>(builder.clone(*op));
  partial.replaceAllUsesWith(total.getResult(0));
  total->setOperands({partial, init->get()});

  Type wide = getWideType(op, dim);
  builder.setInsertionPoint(init->getOwner());
  init->set(broadcastLike(
      builder, arith::ConstantOp::create(builder, op.getLoc(), *identity),
      wide));
  for (Passage passage : passages) {
    passage.init->get().setType(wide);
    passage.result.setType(wide);
  }
}
