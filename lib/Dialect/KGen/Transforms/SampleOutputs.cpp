// Shrinks a definition to the slices that a sample of its outputs needs. All
// dimensions of one size share their positions, so a statement that was shrunk
// can be read by another with no search.

#include "KGen/Dialect/KGen/Transforms/SampleOutputs.h"

#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_SAMPLEOUTPUTS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// The indices of statements that visit only a sample, with their full sizes.
using SampledIndices = llvm::MapVector<Value, int64_t>;

static SampledIndices findSampledIndices(OperatorOp op, int64_t limit) {
  SampledIndices sampled;
  for (StatementOp statement :
       llvm::reverse(op.getBody()->getOps<StatementOp>())) {
    std::optional<Recurrence> recurrence = Recurrence::match(statement);
    for (BlockArgument index : statement.getBody()->getArguments()) {
      if (recurrence && !recurrence->isLane(index))
        continue;
      int64_t size = getStaticRange(index);
      auto needsOnlySample = [&](Operation *user) {
        auto load = dyn_cast<LoadOp>(user);
        return load ? sampled.lookup(
                          load.getSubscripts()[index.getArgNumber()]) == size
                    : isa<OutputOp>(user);
      };
      if (size > limit && llvm::all_of(statement->getUsers(), needsOnlySample))
        sampled[index] = size;
    }
  }
  return sampled;
}

/// Whether `use` subscripts a dimension that holds only a sample.
static bool subscriptsSample(OpOperand &use, const SampledIndices &sampled) {
  if (isa<EarlierOp>(use.getOwner()))
    return use.getOperandNumber() ==
           cast<BlockArgument>(use.get()).getArgNumber();
  auto load = dyn_cast<LoadOp>(use.getOwner());
  auto source = load ? load.getSource().getDefiningOp<StatementOp>() : nullptr;
  return source && sampled.contains(source.getBody()->getArgument(
                       use.getOperandNumber() -
                       load.getSubscripts().getBeginOperandIndex()));
}

/// Makes `index` count through `positions`.
static void shrink(BlockArgument index, InputOp positions,
                   const SampledIndices &sampled) {
  auto builder = OpBuilder::atBlockBegin(index.getOwner());
  auto position = LoadOp::create(builder, index.getLoc(), index.getType(),
                                 positions, ValueRange{index});
  index.replaceUsesWithIf(position, [&](OpOperand &use) {
    return use.getOwner() != position && !subscriptsSample(use, sampled);
  });

  auto statement = cast<StatementOp>(index.getOwner()->getParentOp());
  unsigned dim = index.getArgNumber();
  statement.getSizesMutable()[dim].set(positions.getSizes().front());
  statement.getResult().setType(
      statement.getType().clone(getStaticRanges(statement)));
}

SmallVector<int64_t> mlir::kgen::sampleOutputs(OperatorOp op, int64_t limit) {
  SampledIndices sampled = findSampledIndices(op, limit);
  if (sampled.empty())
    return {};

  // The lists must follow every argument, and precede every statement.
  Operation *firstStatement = *op.getOps<StatementOp>().begin();
  OpBuilder builder(firstStatement);
  Value count = arith::ConstantIntOp::create(builder, op.getLoc(), limit, 64);
  auto type = RankedTensorType::get({limit}, builder.getI64Type());
  llvm::MapVector<int64_t, InputOp> positionsBySize;
  for (auto [index, size] : sampled) {
    InputOp &positions = positionsBySize[size];
    if (!positions)
      positions = InputOp::create(builder, op.getLoc(), type,
                                  "sample.of." + std::to_string(size), count);
    shrink(cast<BlockArgument>(index), positions, sampled);
  }
  return llvm::to_vector(llvm::make_first_range(positionsBySize));
}

namespace {
struct SampleOutputsPass
    : mlir::kgen::impl::SampleOutputsBase<SampleOutputsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (limit < 1) {
      getOperation().emitError("a sample needs a positive limit");
      return signalPassFailure();
    }
    if (failed(checkRangesAreStatic(getOperation())))
      return signalPassFailure();
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      sampleOutputs(op, limit);
  }
};
} // namespace
