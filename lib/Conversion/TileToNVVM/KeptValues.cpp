#include "KeptValues.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// A load that waited for data to be compared would add its latency to theirs.
static bool isKnownEarly(Value value, unsigned depth = 12) {
  Operation *op = value.getDefiningOp();
  return !op || isa<tile::IotaOp>(op) ||
         (depth > 0 && !isa<LoadOp>(op) && op->getNumRegions() == 0 &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return isKnownEarly(operand, depth - 1);
          }));
}

/// The `select` that alone uses a load of what the kernel updates, or null.
static arith::SelectOp findChoice(LoadOp load) {
  if (!load->hasOneUse() ||
      llvm::none_of(load.getMemory().getUsers(), llvm::IsaPred<StoreOp>))
    return nullptr;
  auto select = dyn_cast<arith::SelectOp>(*load->user_begin());
  if (!select || select->getBlock() != load->getBlock() ||
      select.getCondition() == load.getValue() ||
      !isKnownEarly(select.getCondition()))
    return nullptr;
  return select;
}

void tile::sinkKeptLoads(Block &block) {
  for (LoadOp load : llvm::to_vector(block.getOps<LoadOp>()))
    if (arith::SelectOp select = findChoice(load);
        select &&
        std::all_of(load->getIterator(), select->getIterator(),
                    [](Operation &op) { return isMemoryEffectFree(&op); }))
      load->moveBefore(select);
}

bool tile::isKept(LoadOp load) {
  arith::SelectOp select = findChoice(load);
  return select && select == load->getNextNode();
}

Value tile::isAnyChosen(LoadOp load, Thread &thread) {
  auto select = cast<arith::SelectOp>(load->getNextNode());
  bool isChosenIf = select.getTrueValue() == load.getValue();
  Integer isAny(thread.builder, 0, 1);
  for (Value condition : thread.get(select.getCondition()))
    isAny = isAny | thread.wrap(condition).equals(
                        Integer(thread.builder, isChosenIf, 1));
  return isAny;
}
