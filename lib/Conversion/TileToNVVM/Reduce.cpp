// A reduction removes digits from a layout: registers fold, lanes shuffle, and
// warps meet in shared memory.

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

using State = SmallVector<Value, 2>;

class Reducer {
public:
  Reducer(ReduceOp reduce, Thread &thread)
      : reduce(reduce), thread(thread), builder(thread.builder) {}

  void run();

private:
  State merge(ArrayRef<State> states);
  Value shuffle(Value value, int64_t laneMask);
  void mergeLanes(Digit lanes);
  void mergeWarps(Digit warps);

  ReduceOp reduce;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  /// One for each register of the result.
  SmallVector<State> partial;
};

} // namespace

/// A tree has shorter chains than a line, and loses fewer bits.
State Reducer::merge(ArrayRef<State> states) {
  if (states.size() == 1)
    return states.front();
  State first = merge(states.take_front(states.size() / 2));
  State second = merge(states.drop_front(states.size() / 2));
  IRMapping mapping;
  mapping.map(reduce.getBody()->getArguments(),
              llvm::concat<Value>(first, second));
  auto lookup = [&](Value value) {
    return mapping.contains(value) ? mapping.lookup(value)
                                   : Value(thread.getScalar(value));
  };
  for (Operation &op : reduce.getBody()->without_terminator()) {
    auto operands = llvm::map_to_vector(op.getOperands(), lookup);
    builder.clone(op, mapping)->setOperands(operands);
  }
  return llvm::map_to_vector<2>(reduce.getBody()->back().getOperands(), lookup);
}

Value Reducer::shuffle(Value value, int64_t laneMask) {
  auto shuffleWord = [&](Integer word) {
    return thread.wrap(NVVM::ShflOp::create(
        builder, builder.getI32Type(), thread.i32(-1), word.to(32),
        thread.i32(laneMask), thread.i32(kWarpSize - 1), NVVM::ShflKind::bfly,
        UnitAttr()));
  };
  Integer bits = thread.wrap(toBits(builder, value));
  unsigned width = Value(bits).getType().getIntOrFloatBitWidth();
  Integer moved = shuffleWord(bits).to(width);
  if (width == 64)
    moved = (moved & UINT32_MAX) | shuffleWord(bits.apply<arith::ShRUIOp>(32))
                                       .to(width)
                                       .apply<arith::ShLIOp>(32);
  return fromBits(builder, moved, value.getType());
}

void Reducer::mergeLanes(Digit lanes) {
  for (int64_t bit = 1; bit < lanes.size; bit *= 2)
    for (State &state : partial)
      state = merge({state, llvm::map_to_vector<2>(state, [&](Value part) {
                       return shuffle(part, bit * lanes.stride);
                     })});
}

/// Every thread publishes its states, and merges those of its counterparts in
/// the other warps in one order, so all get the same bits.
void Reducer::mergeWarps(Digit warps) {
  Integer first = thread.getId() - thread.getPosition(warps) * warps.stride;
  int64_t threads = reduce->getParentOfType<KernelOp>().getGrid()->getThreads();
  SmallVector<int64_t> arrays;
  auto getAddress = [&](int64_t array, Integer owner, Value part) {
    return thread.getSharedPointer(
        owner * (getBitsType(part.getType()).getIntOrFloatBitWidth() / 8) +
        array);
  };
  for (State &state : partial) {
    for (Value part : state) {
      Value bits = toBits(builder, part);
      int64_t bytes = bits.getType().getIntOrFloatBitWidth() / 8;
      arrays.push_back(thread.allocateShared(threads * bytes, bytes));
      LLVM::StoreOp::create(builder, bits,
                            getAddress(arrays.back(), thread.getId(), part));
    }
  }
  thread.syncTeam();

  ArrayRef<int64_t> unread = arrays;
  for (State &state : partial) {
    SmallVector<State> all(warps.size);
    for (Value part : state) {
      int64_t array = unread.consume_front();
      for (int64_t warp : llvm::seq(warps.size)) {
        Value bits = LLVM::LoadOp::create(
            builder, getBitsType(part.getType()),
            getAddress(array, first + warp * warps.stride, part));
        all[warp].push_back(fromBits(builder, bits, part.getType()));
      }
    }
    state = merge(all);
  }
  // The next iteration would overwrite what slower warps have yet to read.
  if (reduce->getParentOfType<scf::ForOp>())
    thread.syncTeam();
}

void Reducer::run() {
  LayoutAttr source = getLayout(reduce.getInputs().front().getType());
  LayoutAttr result = getLayout(reduce.getType(0));
  auto getState = [&](ValueRange tiles, int64_t number) {
    return llvm::map_to_vector<2>(
        tiles, [&](Value tile) { return thread.get(tile)[number]; });
  };
  SmallVector<SmallVector<State>> terms(result.countRegisters());
  for (int64_t number : llvm::seq(source.countRegisters()))
    terms[joinRegister(result, splitRegister(source, number))].push_back(
        getState(reduce.getInputs(), number));
  for (ArrayRef<State> states : terms)
    partial.push_back(merge(states));

  for (SpreadAttr spread : source.getSpreads()) {
    for (Digit digit : spread.getDigits()) {
      if (digit.isRegister() || result.lookup(spread.getDim()))
        continue;
      int64_t lanes =
          std::clamp<int64_t>(kWarpSize / digit.stride, 1, digit.size);
      mergeLanes(Digit::threads(lanes, digit.stride));
      if (digit.size > lanes)
        mergeWarps(Digit::threads(digit.size / lanes, digit.stride * lanes));
    }
  }

  SmallVector<Registers> results(reduce.getNumResults());
  for (auto [number, state] : llvm::enumerate(partial)) {
    State init = getState(reduce.getInits(), static_cast<int64_t>(number));
    for (auto [registers, part] : llvm::zip(results, merge({state, init})))
      registers.push_back(part);
  }
  for (auto [tile, registers] : llvm::zip(reduce.getResults(), results))
    thread.set(tile, std::move(registers));
}

void tile::lower(ReduceOp reduce, Thread &thread) {
  Reducer(reduce, thread).run();
}
