// Many threads need each element of a product's operands. Here one of them
// loads and prepares it, a stage ahead of its use, and the others fetch it from
// shared memory.

#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/Tile/Analysis/Progression.h"
#include "KGen/Dialect/Tile/IR/SharingOps.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "Recompute.h"
#include <numeric>

namespace mlir::kgen::tile {
#define GEN_PASS_DEF_STAGEOPERANDSPASS
#include "KGen/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::kgen::tile

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class Stager {
public:
  Stager(scf::ForOp loop, StringAttr dim, int64_t depth, int64_t threads)
      : loop(loop), dim(dim), depth(depth), threads(threads),
        builder(loop.getLoc(), loop) {}

  void run();

private:
  bool isOperand(Value value) const;
  LayoutAttr getFillLayout(Value operand);
  SmallVector<Value> loadStage(Value first);

  scf::ForOp loop;
  StringAttr dim;
  int64_t depth, threads;
  ImplicitLocOpBuilder builder;
  ProgressionAnalysis progressions;
  SetVector<Value> operands;
};

} // namespace

static SmallVector<tile::LoadOp> findLoads(Value value) {
  SmallVector<tile::LoadOp> loads;
  for (Operation *op : getCheapSlice(value).value_or(SetVector<Operation *>()))
    if (auto load = dyn_cast<tile::LoadOp>(op))
      loads.push_back(load);
  return loads;
}

/// A matrix of numbers from memory, of which several threads hold copies.
bool Stager::isOperand(Value value) const {
  Type type = value.getType();
  int64_t distinct = 1;
  for (SpreadAttr spread : getLayout(type).getSpreads())
    distinct *=
        countPositions(spread.getDigits()) / countRegisters(spread.getDigits());
  return value.getParentBlock() == scf::ForOp(loop).getBody() &&
         getTileDims(type).size() > 1 && getTileSize(type, dim) > 1 &&
         distinct < threads &&
         getElementTypeOrSelf(type).getIntOrFloatBitWidth() >= 16 &&
         !findLoads(value).empty();
}

/// Each element goes to one thread, and neighbours in memory to neighbours.
LayoutAttr Stager::getFillLayout(Value operand) {
  constexpr int64_t kVectorBits = 128;
  SmallVector<StringAttr> dims = getTileDims(operand.getType());
  auto getSize = [&](StringAttr each) {
    return each == dim ? depth : getTileSize(operand.getType(), each);
  };
  int64_t elements = llvm::product_of(llvm::map_to_vector(dims, getSize));
  int64_t vector = 1;
  for (tile::LoadOp load : findLoads(operand)) {
    if (getTileDims(load.getType()).size() < dims.size())
      continue;
    for (StringAttr &each : dims) {
      auto run = progressions.get(load.getSubscripts().back(), each, 2);
      if (!run || run->step != 1)
        continue;
      std::swap(each, dims.back());
      vector =
          kVectorBits /
          std::max(load.getMemory().getType().getElementTypeBitWidth(), 8U);
      break;
    }
  }
  vector = std::gcd(vector, getSize(dims.back()));
  while (vector > 1 && vector * threads > elements)
    vector /= 2;

  SmallVector<SpreadAttr> spreads;
  int64_t stride = 1;
  for (StringAttr each : llvm::reverse(dims)) {
    int64_t runs = getSize(each) / vector;
    int64_t count = std::gcd(runs, threads / stride);
    SmallVector<Digit> digits{Digit::registers(runs / count),
                              Digit::threads(count, stride),
                              Digit::registers(std::exchange(vector, 1))};
    llvm::erase_if(digits, [](Digit digit) { return digit.size == 1; });
    spreads.push_back(SpreadAttr::get(builder.getContext(), each, digits));
    stride *= count;
  }
  return LayoutAttr::get(builder.getContext(), spreads);
}

/// A stage may overhang the loop, and so what was proven along it.
SmallVector<Value> Stager::loadStage(Value first) {
  IRMapping indices;
  indices.map(loop.getInductionVar(), first);
  return llvm::map_to_vector(operands, [&](Value operand) {
    Value stage =
        Recomputer(builder, getFillLayout(operand), indices).get(operand);
    for (tile::LoadOp load : findLoads(stage)) {
      SmallVector<bool> proven(load.getInBounds());
      for (auto [flag, subscript] : llvm::zip(proven, load.getSubscripts()))
        flag &= getTileSize(subscript.getType(), dim) == 1;
      load.setInBounds(proven);
    }
    return stage;
  });
}

void Stager::run() {
  // What is broadcast on its way to another operand is part of that one.
  for (BroadcastOp broadcast : loop.getOps<BroadcastOp>())
    if (isOperand(broadcast.getSource()) && !isOperand(broadcast))
      operands.insert(broadcast.getSource());
  if (operands.empty())
    return;

  SmallVector<Value> inits = loop.getInitArgs();
  size_t states = inits.size();
  llvm::append_range(inits, loadStage(loop.getLowerBound()));
  auto stages =
      scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(),
                         Integer(builder, depth), inits,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  loop->replaceAllUsesWith(stages.getResults().take_front(states));

  builder.setInsertionPointToEnd(stages.getBody());
  ValueRange loaded = stages.getRegionIterArgs().drop_front(states);
  auto types = llvm::map_to_vector(loaded, [&](Value tile) -> Type {
    return getSharedType(tile.getType(), dim);
  });
  auto share = ShareOp::create(builder, types, dim, loaded);
  Integer first(builder, stages.getInductionVar());
  SmallVector<Value> yielded = loop.getResults();
  llvm::append_range(yielded, loadStage(first + depth));
  loop.setLowerBound(first);
  loop.setUpperBound((first + depth).min(stages.getUpperBound()));
  loop.getInitArgsMutable().assign(
      stages.getRegionIterArgs().take_front(states));
  loop->moveBefore(scf::YieldOp::create(builder, yielded));

  builder.setInsertionPointToStart(loop.getBody());
  Value offset = Integer(builder, loop.getInductionVar()) - first;
  for (auto [operand, shared] : llvm::zip(operands, share.getResults()))
    Value(operand).replaceAllUsesWith(
        TakeOp::create(builder, operand.getType(), dim, shared, offset));
}

namespace {
struct StageOperands : tile::impl::StageOperandsPassBase<StageOperands> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    auto dim =
        dyn_cast_or_null<StringAttr>(kernel->removeAttr(kStageDimAttrName));
    auto depth =
        dyn_cast_or_null<IntegerAttr>(kernel->removeAttr(kStageDepthAttrName));
    if (!dim || !depth || !kernel.getGrid())
      return;
    SetVector<Operation *> loops;
    kernel.walk([&](tile::IotaOp iota) {
      if (scf::ForOp loop = scf::getForInductionVarOwner(iota.getOrigin());
          loop && getTileSize(iota.getType(), dim) > 1)
        loops.insert(loop);
    });
    for (Operation *loop : loops)
      Stager(cast<scf::ForOp>(loop), dim, depth.getInt(),
             kernel.getGrid()->getThreads())
          .run();
  }
};
} // namespace
