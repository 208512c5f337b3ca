#include "States.h"

#include "KGen/Conversion/Bits.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

State tile::getState(Thread &thread, ValueRange tiles, int64_t number) {
  return llvm::map_to_vector<2>(
      tiles, [&](Value tile) { return thread.get(tile)[number]; });
}

void tile::setStates(Thread &thread, ValueRange tiles, ArrayRef<State> states) {
  for (auto [part, tile] : llvm::enumerate(tiles))
    thread.set(tile, llvm::map_to_vector(states, [&](const State &state) {
                 return state[part];
               }));
}

/// A tree has shorter chains than a line, and loses fewer bits. Its leaves are
/// short lines, in which each product and its addition make one FMA.
State tile::mergeStates(Thread &thread, Block &combiner,
                        ArrayRef<State> states) {
  constexpr size_t kLongestLine = 9;
  if (states.size() == 1)
    return states.front();
  size_t cut =
      states.size() <= kLongestLine ? states.size() - 1 : states.size() / 2;
  State first = mergeStates(thread, combiner, states.take_front(cut));
  State second = mergeStates(thread, combiner, states.drop_front(cut));
  IRMapping mapping;
  mapping.map(combiner.getArguments(), llvm::concat<Value>(first, second));
  auto lookup = [&](Value value) {
    return mapping.contains(value) ? mapping.lookup(value)
                                   : Value(thread.getScalar(value));
  };
  for (Operation &op : combiner.without_terminator()) {
    auto operands = llvm::map_to_vector(op.getOperands(), lookup);
    thread.builder.clone(op, mapping)->setOperands(operands);
  }
  return llvm::map_to_vector<2>(combiner.back().getOperands(), lookup);
}

State tile::shuffleState(Thread &thread, const State &state,
                         NVVM::ShflKind kind, Value operand) {
  ImplicitLocOpBuilder &builder = thread.builder;
  // The bound is the last lane that may be read, or for `up` the first.
  int64_t bound = kind == NVVM::ShflKind::up ? 0 : kWarpSize - 1;
  auto shuffleWord = [&](Integer word) {
    return thread.wrap(NVVM::ShflOp::create(
        builder, builder.getI32Type(), thread.i32(-1), word.to(32), operand,
        thread.i32(bound), kind, UnitAttr()));
  };
  return llvm::map_to_vector<2>(state, [&](Value part) {
    Integer bits = thread.wrap(toBits(builder, part));
    unsigned width = Value(bits).getType().getIntOrFloatBitWidth();
    Integer moved = shuffleWord(bits).to(width);
    if (width == 64)
      moved = (moved & UINT32_MAX) | shuffleWord(bits.apply<arith::ShRUIOp>(32))
                                         .to(width)
                                         .apply<arith::ShLIOp>(32);
    return fromBits(builder, moved, part.getType());
  });
}
