// A scan takes the digits of its dimension from the minor to the major. Each
// step merges the groups that one digit counts through, scans their totals by
// the remaining digits, and then goes through each group from its prefix.

#include "KGen/Conversion/Bits.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Lowerings.h"
#include "States.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

namespace {

/// A thread's states in the order of the scan, one line of the tile after
/// another.
using States = SmallVector<State, 0>;

class Scanner {
public:
  Scanner(ScanOp scan, Thread &thread)
      : scan(scan), thread(thread), builder(thread.builder) {}

  void run();

private:
  /// These give the merge of all that comes before each state.
  States scanDigits(ArrayRef<Digit> digits, ArrayRef<State> states);
  States scanSerially(ArrayRef<State> states);
  States scanRegisters(int64_t count, ArrayRef<Digit> rest,
                       ArrayRef<State> states);
  States scanLanes(Digit lanes, ArrayRef<Digit> rest, ArrayRef<State> states);
  States scanWarps(Digit warps, ArrayRef<Digit> rest, ArrayRef<State> states);
  States gatherWarps(Digit warps, ArrayRef<State> states);

  /// How many threads of a digit come before this one.
  Integer getRank(Digit digit) {
    Integer position = thread.getPosition(digit);
    return scan.getReverse() ? position ^ (digit.size - 1) : position;
  }
  State merge(ArrayRef<State> states) {
    return mergeStates(thread, *scan.getBody(), states);
  }
  State select(Value condition, State ifTrue, const State &ifFalse) {
    for (auto [part, other] : llvm::zip(ifTrue, ifFalse))
      part = arith::SelectOp::create(builder, condition, part, other);
    return ifTrue;
  }

  ScanOp scan;
  Thread &thread;
  ImplicitLocOpBuilder &builder;
  /// For each line, its init and in the end its total.
  States carried;
};

} // namespace

States Scanner::scanDigits(ArrayRef<Digit> digits, ArrayRef<State> states) {
  if (digits.empty()) {
    States inits = carried;
    for (auto [total, state] : llvm::zip_equal(carried, states))
      total = merge({total, state});
    return inits;
  }
  Digit minor = digits.back();
  SmallVector<Digit> rest(digits.drop_back());
  if (minor.isRegister())
    return scanRegisters(minor.size, rest, states);
  if (minor.stride >= kWarpSize)
    return scanWarps(minor, rest, states);
  int64_t lanes = std::min(kWarpSize / minor.stride, minor.size);
  if (lanes < minor.size)
    rest.push_back(Digit::threads(minor.size / lanes, kWarpSize));
  return scanLanes(Digit::threads(lanes, minor.stride), rest, states);
}

/// Each thread holds the whole of its lines.
States Scanner::scanSerially(ArrayRef<State> states) {
  States before;
  for (auto [number, state] : llvm::enumerate(states)) {
    State &total = carried[number / (states.size() / carried.size())];
    before.push_back(std::exchange(total, merge({total, state})));
  }
  return before;
}

States Scanner::scanRegisters(int64_t count, ArrayRef<Digit> rest,
                              ArrayRef<State> states) {
  States totals, prefixes;
  for (size_t first = 0; first < states.size(); first += count)
    totals.push_back(merge(states.slice(first, count)));
  for (State &start : scanDigits(rest, totals)) {
    prefixes.push_back(start);
    while (prefixes.size() % count != 0)
      prefixes.push_back(merge({prefixes.back(), states[prefixes.size() - 1]}));
  }
  return prefixes;
}

States Scanner::scanLanes(Digit lanes, ArrayRef<Digit> rest,
                          ArrayRef<State> states) {
  Integer rank = getRank(lanes);
  auto getEarlier = [&](const State &state, int64_t distance) {
    return shuffleState(thread, state,
                        scan.getReverse() ? NVVM::ShflKind::down
                                          : NVVM::ShflKind::up,
                        thread.i32(distance * lanes.stride));
  };
  int64_t laneBits = (lanes.size - 1) * lanes.stride;
  Integer last = scan.getReverse() ? thread.getLane() & ~laneBits
                                   : thread.getLane() | laneBits;
  States totals, earlier;
  for (State state : states) {
    for (int64_t distance = 1; distance < lanes.size; distance *= 2)
      state = select(rank < distance, state,
                     merge({getEarlier(state, distance), state}));
    earlier.push_back(getEarlier(state, 1));
    totals.push_back(shuffleState(thread, state, NVVM::ShflKind::idx, last));
  }
  States prefixes = scanDigits(rest, totals);
  for (auto [prefix, own] : llvm::zip_equal(prefixes, earlier))
    prefix = select(rank.equals(0), prefix, merge({prefix, own}));
  return prefixes;
}

/// For each state, those of this thread's counterparts in all the warps.
States Scanner::gatherWarps(Digit warps, ArrayRef<State> states) {
  int64_t threads = scan->getParentOfType<KernelOp>().getGrid()->getThreads();
  SmallVector<std::pair<int64_t, int64_t>> arrays;
  for (const State &state : states) {
    for (Value part : state) {
      Value bits = toBits(builder, part);
      int64_t bytes = bits.getType().getIntOrFloatBitWidth() / 8;
      int64_t array = thread.allocateShared(threads * bytes, bytes);
      arrays.emplace_back(array, bytes);
      LLVM::StoreOp::create(
          builder, bits,
          thread.getSharedPointer(thread.getId() * bytes + array));
    }
  }
  thread.syncTeam();

  Integer first = thread.getId() - thread.getPosition(warps) * warps.stride;
  ArrayRef<std::pair<int64_t, int64_t>> unread = arrays;
  States all(states.size() * warps.size);
  for (auto [number, state] : llvm::enumerate(states)) {
    for (Value part : state) {
      auto [array, bytes] = unread.consume_front();
      for (int64_t rank : llvm::seq(warps.size)) {
        int64_t warp = scan.getReverse() ? warps.size - 1 - rank : rank;
        Value bits = LLVM::LoadOp::create(
            builder, getBitsType(part.getType()),
            thread.getSharedPointer(first * bytes +
                                    (array + warp * warps.stride * bytes)));
        all[number * warps.size + rank].push_back(
            fromBits(builder, bits, part.getType()));
      }
    }
  }
  // The next iteration would overwrite what slower warps have yet to read.
  if (scan->getParentOfType<scf::ForOp>())
    thread.syncTeam();
  return all;
}

/// Every thread scans all the warps' totals, and keeps its own warp's prefix.
States Scanner::scanWarps(Digit warps, ArrayRef<Digit> rest,
                          ArrayRef<State> states) {
  States all = scanRegisters(warps.size, rest, gatherWarps(warps, states));
  Integer rank = getRank(warps);
  States prefixes;
  for (size_t first = 0; first < all.size(); first += warps.size) {
    State &own = prefixes.emplace_back(all[first]);
    for (int64_t other : llvm::seq<int64_t>(1, warps.size))
      own = select(rank.equals(other), all[first + other], own);
  }
  return prefixes;
}

void Scanner::run() {
  LayoutAttr layout = getLayout(scan.getType(0));
  LayoutAttr lines = getLayout(scan.getInits().front().getType());
  SpreadAttr spread = layout.lookup(scan.getDimAttr());
  ArrayRef<Digit> digits = spread ? spread.getDigits() : ArrayRef<Digit>();

  SmallVector<int64_t> order;
  States states;
  for (int64_t line : llvm::seq(lines.countRegisters())) {
    carried.push_back(getState(thread, scan.getInits(), line));
    RegisterIndex index = splitRegister(lines, line);
    int64_t length = countRegisters(digits);
    for (int64_t step : llvm::seq(length)) {
      index[scan.getDimAttr()] = scan.getReverse() ? length - 1 - step : step;
      order.push_back(joinRegister(layout, index));
      states.push_back(getState(thread, scan.getInputs(), order.back()));
    }
  }

  States before =
      scan.getSerial() ? scanSerially(states) : scanDigits(digits, states);
  States prefixes(states.size());
  for (auto [number, prefix, own] : llvm::zip_equal(order, before, states))
    prefixes[number] = scan.getExclusive() ? prefix : merge({prefix, own});
  setStates(thread, scan.getPrefixes(), prefixes);
  setStates(thread, scan.getTotals(), carried);
}

void tile::lower(ScanOp scan, Thread &thread) { Scanner(scan, thread).run(); }
