// A stretch is what tensor cores add on their own: a product, and the loops
// around it that only accumulate, as far as their terms are few enough. Each
// stretch starts from zero, and its sum is then added to the real accumulator.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/Tile/Analysis/Ranges.h"
#include "KGen/Dialect/Tile/IR/AsyncOps.h"
#include "KGen/Dialect/Tile/IR/TileOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "LoopCarried.h"

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_PROMOTESUMSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class Promoter {
public:
  explicit Promoter(KernelOp kernel) : ranges(kernel) {}

  void promote(MmaOp mma, int64_t interval);

private:
  std::optional<int64_t> countTrips(scf::ForOp loop, int64_t most) const;
  void stripMine(scf::ForOp loop, int64_t trips);

  RangeAnalysis ranges;
  /// The most trips of the loops that were strip-mined, which ranges miss.
  DenseMap<Operation *, int64_t> strips;
};

} // namespace

/// A bound on a loop's trips, if it is provably no more than `most`.
std::optional<int64_t> Promoter::countTrips(scf::ForOp loop,
                                            int64_t most) const {
  std::optional<int64_t> trips;
  int64_t step = *getConstantIntValue(loop.getStep());
  if (strips.contains(loop))
    trips = strips.at(loop);
  else if (std::optional<APInt> exact = loop.getStaticTripCount())
    trips = std::max<int64_t>(exact->getSExtValue(), 1);
  else if (ranges.isWithin(loop.getLowerBound(), 0, INT64_MAX) &&
           ranges.isWithin(loop.getUpperBound(), INT64_MIN, most * step))
    trips = most;
  return trips <= most ? trips : std::nullopt;
}

/// Leaves a loop at most `trips`, and puts a new one around it.
void Promoter::stripMine(scf::ForOp loop, int64_t trips) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Integer length(builder, *getConstantIntValue(loop.getStep()) * trips);
  auto outer = scf::ForOp::create(
      builder, loop.getLowerBound(), loop.getUpperBound(), length,
      loop.getInitArgs(), [](OpBuilder &, Location, Value, ValueRange) {});
  loop->replaceAllUsesWith(outer);

  builder.setInsertionPointToEnd(outer.getBody());
  loop.setLowerBound(outer.getInductionVar());
  loop.setUpperBound(
      (length + outer.getInductionVar()).min(outer.getUpperBound()));
  loop.getInitArgsMutable().assign(outer.getRegionIterArgs());
  loop->moveBefore(scf::YieldOp::create(builder, loop.getResults()));
  strips[loop] = trips;
}

/// Starts from zero the sum that `mma` and then the loops of `stretch` give.
static void restart(MmaOp mma, ArrayRef<OpResult> stretch) {
  ImplicitLocOpBuilder builder(mma.getLoc(), mma);
  Type wide = mma.getType();
  bool isInteger = getElementTypeOrSelf(wide).isInteger();
  Type narrow = isInteger ? withElementType(wide, builder.getI32Type()) : wide;

  OpOperand *start = &mma.getAccumulatorMutable();
  Value sum = mma.getResult();
  sum.setType(narrow);
  for (OpResult result : stretch) {
    start->get().setType(narrow);
    result.setType(narrow);
    start = cast<scf::ForOp>(result.getOwner()).getTiedLoopInit(result);
    sum = result;
  }
  Value before = start->get();
  builder.setInsertionPoint(start->getOwner());
  start->set(arith::ConstantOp::create(builder, builder.getZeroAttr(narrow)));

  auto uses = llvm::to_vector(llvm::make_pointer_range(sum.getUses()));
  builder.setInsertionPointAfterValue(sum);
  if (isInteger)
    sum = arith::AddIOp::create(builder, before,
                                ConvertOp::create(builder, wide, sum));
  else if (!matchPattern(before, m_AnyZeroFloat()))
    sum = arith::AddFOp::create(builder, before, sum);
  for (OpOperand *use : uses)
    use->set(sum);
}

void Promoter::promote(MmaOp mma, int64_t interval) {
  int64_t room =
      interval / getTileSize(mma.getLhs().getType(), mma.getSummedDim());
  SmallVector<OpResult> stretch;
  for (OpResult result :
       getAccumulatingNest(mma.getAccumulator(), mma.getResult())) {
    auto loop = cast<scf::ForOp>(result.getOwner());
    std::optional<int64_t> trips = countTrips(loop, room);
    if (!trips && room < 2)
      break;
    stretch.push_back(result);
    if (!trips) {
      stripMine(loop, room);
      break;
    }
    room /= *trips;
  }
  restart(mma, stretch);
}

namespace {
struct PromoteSums : tile::impl::PromoteSumsPassBase<PromoteSums> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto chosen =
        dyn_cast_or_null<IntegerAttr>(kernel->removeAttr(kPromoteAttrName));
    SmallVector<std::pair<MmaOp, int64_t>> products;
    kernel.walk([&](MmaOp mma) {
      OperandTypes types(getElementTypeOrSelf(mma.getLhs()),
                         getElementTypeOrSelf(mma.getRhs()));
      int64_t interval = chosen ? chosen.getInt() : types.getLongestStretch();
      if (interval < INT64_MAX)
        products.emplace_back(mma, interval);
    });
    if (products.empty())
      return;
    Promoter promoter(kernel);
    for (auto [mma, interval] : products)
      promoter.promote(mma, interval);
  }
};
} // namespace
