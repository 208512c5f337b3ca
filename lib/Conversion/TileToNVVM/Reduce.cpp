// A reduction removes digits from a layout: registers fold, lanes shuffle, and
// warps meet in shared memory, their own block's or a whole cluster's.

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
  SmallVector<Value> getPartialBits();
  void mergePublished(int64_t warps, Digit lanes,
                      function_ref<Value(size_t part, Integer warp)> locate);
  void mergeWarps(Digit warps, Digit lanes);
  void mergeCluster(Digit lanes);
  void mergeThreads(Digit digit);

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

SmallVector<Value> Reducer::getPartialBits() {
  SmallVector<Value> bits;
  for (State &state : partial)
    for (Value part : state)
      bits.push_back(toBits(builder, part));
  return bits;
}

/// Merges the states of all the warps, which `locate` finds in shared memory.
/// Every thread gets the same bits. `lanes` hold copies of a state, and share
/// the work if there is much.
void Reducer::mergePublished(int64_t warps, Digit lanes,
                             function_ref<Value(size_t, Integer)> locate) {
  constexpr int64_t kFewWarps = 8;
  // More loads than this would all be in registers at once, unless in a loop.
  constexpr int64_t kMostLoads = 64;
  lanes.size = warps > kFewWarps ? std::min(lanes.size, warps) : 1;
  int64_t turns = warps / lanes.size;
  auto load = [&](Integer turn) {
    Integer warp = turn * lanes.size + thread.getPosition(lanes);
    SmallVector<Value> parts;
    for (const State &state : partial)
      for (Value part : state)
        parts.push_back(
            fromBits(builder,
                     LLVM::LoadOp::create(
                         builder, getBitsType(part.getType()),
                         thread.getSharedPointer(locate(parts.size(), warp))),
                     part.getType()));
    return parts;
  };
  size_t width = partial.front().size();
  auto mergeWith = [&](ValueRange merged, Integer turn) {
    SmallVector<Value> next = load(turn), result;
    for (size_t at = 0; at < next.size(); at += width)
      llvm::append_range(result,
                         merge({State(merged.slice(at, width)),
                                State(ArrayRef(next).slice(at, width))}));
    return result;
  };

  SmallVector<Value> merged = load(thread.i32(0));
  if (std::ssize(merged) * turns <= kMostLoads) {
    for (int64_t turn : llvm::seq<int64_t>(1, turns))
      merged = mergeWith(merged, thread.i32(turn));
  } else {
    auto loop = scf::ForOp::create(builder, thread.i32(1), thread.i32(turns),
                                   thread.i32(1), merged);
    keepRolled(loop);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(builder,
                         mergeWith(loop.getRegionIterArgs(),
                                   thread.wrap(loop.getInductionVar())));
    merged = loop.getResults();
  }
  for (auto [number, state] : llvm::enumerate(partial))
    state = State(ArrayRef(merged).slice(number * width, width));
  mergeLanes(lanes);
}

void Reducer::mergeWarps(Digit warps, Digit lanes) {
  int64_t threads = reduce->getParentOfType<KernelOp>().getGrid()->getThreads();
  // Lanes that hold copies of a state write the same bits to one slot.
  auto getSlot = [&](Integer id) {
    return id / (lanes.stride * lanes.size) * lanes.stride + id % lanes.stride;
  };
  SmallVector<std::pair<int64_t, int64_t>> arrays;
  for (Value bits : getPartialBits()) {
    int64_t bytes = bits.getType().getIntOrFloatBitWidth() / 8;
    int64_t array = thread.allocateShared(threads / lanes.size * bytes, bytes);
    arrays.emplace_back(array, bytes);
    LLVM::StoreOp::create(
        builder, bits,
        thread.getSharedPointer(getSlot(thread.getId()) * bytes + array));
  }
  thread.syncTeam();
  Integer first =
      getSlot(thread.getId() - thread.getPosition(warps) * warps.stride);
  mergePublished(warps.size, lanes, [&](size_t part, Integer warp) {
    auto [array, bytes] = arrays[part];
    return (first + warp * (warps.stride / lanes.size)) * bytes + array;
  });
  // The next iteration would overwrite what slower warps have yet to read.
  if (reduce->getParentOfType<scf::ForOp>())
    thread.syncTeam();
}

/// A team that is a cluster has all its threads along one dimension.
void Reducer::mergeCluster(Digit lanes) {
  SmallVector<Integer> arrays = exchangeInCluster(getPartialBits(), thread);
  mergePublished(thread.teamSize / kWarpSize, lanes,
                 [&](size_t part, Integer warp) {
                   return warp * kExchangeSlotBytes + arrays[part];
                 });
}

void Reducer::mergeThreads(Digit digit) {
  Digit lanes = Digit::threads(
      std::clamp<int64_t>(kWarpSize / digit.stride, 1, digit.size),
      digit.stride);
  mergeLanes(lanes);
  if (thread.teamBlocks > 1)
    mergeCluster(lanes);
  else if (digit.size > lanes.size)
    mergeWarps(
        Digit::threads(digit.size / lanes.size, digit.stride * lanes.size),
        lanes);
}

void Reducer::run() {
  LayoutAttr source = getLayout(reduce.getInputs().front().getType());
  LayoutAttr result = getLayout(reduce.getType(0));
  SmallVector<Digit> shared;
  for (SpreadAttr spread : source.getSpreads())
    for (Digit digit : spread.getDigits())
      if (!digit.isRegister() && !result.lookup(spread.getDim()))
        shared.push_back(digit);

  // The init must count once, so it can come first only if no threads meet.
  SmallVector<SmallVector<State>> terms(result.countRegisters());
  if (shared.empty())
    for (auto [number, states] : llvm::enumerate(terms))
      states.push_back(
          getState(thread, reduce.getInits(), static_cast<int64_t>(number)));
  for (int64_t number : llvm::seq(source.countRegisters()))
    terms[joinRegister(result, splitRegister(source, number))].push_back(
        getState(thread, reduce.getInputs(), number));
  for (ArrayRef<State> states : terms)
    partial.push_back(merge(states));

  for (Digit digit : shared)
    mergeThreads(digit);

  if (!shared.empty())
    for (auto [number, state] : llvm::enumerate(partial))
      state = merge({state, getState(thread, reduce.getInits(),
                                     static_cast<int64_t>(number))});
  setStates(thread, reduce.getResults(), partial);
}

void tile::lower(ReduceOp reduce, Thread &thread) {
  Reducer(reduce, thread).run();
}

Value tile::findWarpExtreme(Value own, bool isMaximum, Thread &thread) {
  Integer extreme = thread.wrap(own);
  auto shuffle = [&](NVVM::ShflKind kind, int64_t operand) {
    return shuffleState(thread, {extreme}, kind, thread.i32(operand)).front();
  };
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2) {
    Value other = shuffle(NVVM::ShflKind::bfly, bit);
    extreme = isMaximum ? extreme.max(other) : extreme.min(other);
  }
  // Only this shows ptxas that the lanes agree.
  return shuffle(NVVM::ShflKind::idx, 0);
}
