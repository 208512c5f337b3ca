// A reduction removes digits from a layout: registers fold, lanes shuffle, and
// warps meet in shared memory.

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Lowerings.h"
#include "States.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

class Reducer {
public:
  Reducer(ReduceOp reduce, Thread &thread)
      : reduce(reduce), thread(thread), builder(thread.builder) {}

  void run();

private:
  State merge(ArrayRef<State> states) {
    return mergeStates(thread, *reduce.getBody(), states);
  }
  void mergeLanes(Digit lanes);
  void mergeWarps(Digit warps);

  ReduceOp reduce;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  /// One for each register of the result.
  SmallVector<State> partial;
};

} // namespace

void Reducer::mergeLanes(Digit lanes) {
  for (int64_t bit = 1; bit < lanes.size; bit *= 2)
    for (State &state : partial)
      state = merge({state, shuffleState(thread, state, NVVM::ShflKind::bfly,
                                         thread.i32(bit * lanes.stride))});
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
  SmallVector<SmallVector<State>> terms(result.countRegisters());
  for (int64_t number : llvm::seq(source.countRegisters()))
    terms[joinRegister(result, splitRegister(source, number))].push_back(
        getState(thread, reduce.getInputs(), number));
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

  for (auto [number, state] : llvm::enumerate(partial))
    state = merge({state, getState(thread, reduce.getInits(),
                                   static_cast<int64_t>(number))});
  setStates(thread, reduce.getResults(), partial);
}

void tile::lower(ReduceOp reduce, Thread &thread) {
  Reducer(reduce, thread).run();
}
