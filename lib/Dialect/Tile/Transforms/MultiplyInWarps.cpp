// A product with few columns uses each element of its rows just once, so shared
// memory has nothing to offer it. Each warp loads its own fragments, and since
// a sum does not care about the order of its terms, each thread can take
// whichever of them make whole vectors.

#include "Coarsen.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/OperandOps.h"
#include "KGen/Dialect/Tile/IR/Team.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "LoopCarried.h"
#include "Recompute.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_MULTIPLYINWARPSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class WarpMultiplier {
public:
  WarpMultiplier(KernelOp kernel, LayoutAttr fragments)
      : builder(kernel.getLoc(), kernel.getContext()), fragments(fragments) {}

  /// Leaves the loads as they are, since products may share them.
  WarpMmaOp replace(MmaOp mma);

private:
  SpreadAttr getColumns(MmaOp mma, SmallVector<Digit> ofEight);
  Type getPartialType(MmaOp mma);
  Value recompute(Value operand, LayoutAttr layout);

  ImplicitLocOpBuilder builder;
  LayoutAttr fragments;
  llvm::SmallDenseMap<Attribute, IRMapping> recomputed;
};

} // namespace

SpreadAttr WarpMultiplier::getColumns(MmaOp mma, SmallVector<Digit> ofEight) {
  StringAttr dim = mma.getColumnDim();
  ofEight.insert(ofEight.begin(),
                 Digit::registers(getTileSize(mma.getType(), dim) / 8));
  return builder.getAttr<SpreadAttr>(dim, ofEight);
}

/// The accumulator of mma.sync, once for each warp that takes part of the sum.
Type WarpMultiplier::getPartialType(MmaOp mma) {
  SmallVector<SpreadAttr> spreads{
      fragments.lookup(mma.getRowDim()),
      getColumns(mma, {Digit::threads(4, 1), Digit::registers(2)})};
  for (Digit digit : fragments.lookup(mma.getSummedDim()).getDigits())
    if (digit.stride >= kWarpSize)
      spreads.push_back(
          builder.getAttr<SpreadAttr>(mma.getSummedDim(), ArrayRef(digit)));
  return getTileType(builder.getAttr<LayoutAttr>(spreads),
                     builder.getF32Type());
}

/// Each tile is computed again beside the original, and so in the same loop.
Value WarpMultiplier::recompute(Value operand, LayoutAttr layout) {
  IRMapping &known = recomputed[layout];
  for (Operation *op : topologicalSort(*getCheapSlice(operand))) {
    Value value = op->getResult(0);
    builder.setInsertionPointAfter(op);
    known.map(value, isa<ShapedType>(value.getType())
                         ? Recomputer(builder, layout, known).get(value)
                         : value);
  }
  return known.lookup(operand);
}

WarpMmaOp WarpMultiplier::replace(MmaOp mma) {
  Value lhs = recompute(mma.getLhs(), fragments);
  Value rhs = recompute(mma.getRhs(),
                        builder.getAttr<LayoutAttr>(
                            ArrayRef{getColumns(mma, {Digit::threads(8, 4)}),
                                     fragments.lookup(mma.getSummedDim())}));

  Type whole = mma.getType(), partial = getPartialType(mma);
  SmallVector<OpResult> nest =
      getAccumulatingNest(mma.getAccumulator(), mma.getResult());
  builder.setInsertionPoint(mma);
  auto product = WarpMmaOp::create(builder, partial, lhs, rhs,
                                   mma.getAccumulator(), mma.getRowDim(),
                                   mma.getColumnDim(), mma.getSummedDim());
  mma.replaceAllUsesWith(product.getResult());
  mma.erase();

  Value total = product;
  OpOperand *start = &product.getAccumulatorMutable();
  for (OpResult result : nest) {
    auto loop = cast<scf::ForOp>(result.getOwner());
    loop.getRegionIterArg(result.getResultNumber()).setType(partial);
    result.setType(partial);
    total = result;
    start = loop.getTiedLoopInit(result);
  }
  Value init = start->get();
  builder.setInsertionPoint(start->getOwner());
  start->set(arith::ConstantOp::create(builder, builder.getZeroAttr(partial)));
  builder.setInsertionPointAfterValue(total);
  auto added = AddPartialsOp::create(builder, whole, total);
  Value sum = added;
  if (!matchPattern(init, m_AnyZeroFloat()))
    sum = arith::AddFOp::create(builder, sum, init);
  total.replaceAllUsesExcept(sum, added);
  return product;
}

/// Asks for the first tile of a load ahead of all other work, unless where that
/// lies depends on memory. That gains an H100 a microsecond on a long stream of
/// 16-bit weights, and costs as much where they are few or must be unpacked.
static void prefetchFirstTile(LoadOp load, KernelOp kernel) {
  constexpr int64_t kLongStream = 1 << 24;
  MemRefType memory = load.getMemory().getType();
  SetVector<Operation *> slice = *getCheapSlice(load);
  if (!memory.hasStaticShape() || !isDense(memory) ||
      memory.getNumElements() < kLongStream ||
      memory.getElementTypeBitWidth() != 16 ||
      llvm::any_of(slice, [&](Operation *op) {
        return op != load && (isa<LoadOp>(op) || op->getNumRegions() > 0);
      }))
    return;
  SmallVector<scf::ForOp> loops;
  for (Operation *op = load->getParentOp(); op != kernel;
       op = op->getParentOp())
    if (auto loop = dyn_cast<scf::ForOp>(op))
      loops.push_back(loop);
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(load.getLoc(), kernel.getBody());
  IRMapping indices;
  for (scf::ForOp loop : loops) {
    if (!matchPattern(loop.getLowerBound(), m_Constant()))
      return;
    indices.map(
        loop.getInductionVar(),
        builder.clone(*loop.getLowerBound().getDefiningOp())->getResult(0));
  }
  Recomputer first(builder, getLayout(load.getType()), indices);
  auto subscripts = llvm::map_to_vector(
      load.getSubscripts(), [&](Value each) { return first.get(each); });
  tile::PrefetchOp::create(builder, load.getMemory(), subscripts,
                           cast<RankedTensorType>(load.getType()));
}

static void readOnce(Value operand, KernelOp kernel) {
  SetVector<Operation *> slice = *getCheapSlice(operand);
  for (Operation *op : slice) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load || getTileDims(load.getType()).size() < 2)
      continue;
    load->setAttr(kReadOnceAttrName, UnitAttr::get(op->getContext()));

    prefetchFirstTile(load, kernel);
  }
}

namespace {
struct MultiplyInWarps : tile::impl::MultiplyInWarpsPassBase<MultiplyInWarps> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto fragments =
        dyn_cast_or_null<LayoutAttr>(kernel->removeAttr(kFragmentsAttrName));
    if (!fragments)
      return;
    bool isReadOnce = kernel->removeAttr(kReadOnceAttrName) != nullptr;

    SmallVector<MmaOp> products;
    kernel.walk([&](MmaOp mma) { products.push_back(mma); });
    for (MmaOp mma : products) {
      if (getCheapSlice(mma.getLhs()) && getCheapSlice(mma.getRhs()))
        continue;
      mma.emitError(
          "an operand depends on a reduction, so warps cannot "
          "multiply on their own; use transform.kgen.use_tensor_cores");
      return signalPassFailure();
    }

    WarpMultiplier multiplier(kernel, fragments);
    for (WarpMmaOp product : llvm::map_to_vector(
             products, [&](MmaOp mma) { return multiplier.replace(mma); })) {
      coarsenLoads(product.getLhs());
      coarsenLoads(product.getRhs());
      if (isReadOnce)
        readOnce(product.getLhs(), kernel);
    }
    IRRewriter rewriter(kernel);
    (void)runRegionDCE(rewriter, kernel->getRegions());

    if (GridAttr grid = kernel.getGridAttr())
      kernel.setGridAttr(
          GridAttr::get(&getContext(), grid.getBlocks(),
                        fragments.countThreads() / getTeamBlocks(kernel),
                        grid.getCluster(), grid.getSharedBytes()));
  }
};
} // namespace
