// An entry is a key as an integer of the same order, and then its position. A
// key of 32 bits shares one word with that. What is left out, or lies past the
// row's end, has the greatest key and a flag on its position.

#include "EntryLists.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Simplify.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_EXPANDSORTSPASS
#include "KGen/Dialect/KGen/Transforms/Expansions.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

constexpr int64_t kLeftOut = int64_t{1} << 31;
/// So many minima fit one kernel, whose registers keep a row this long.
constexpr int64_t kFewResults = 8, kKeptRow = 4096;
/// The members of a group. Minima in turn are cheap for each candidate, and
/// counting is not.
constexpr int64_t kMembers = 16, kMembersOfFewResults = 64;

namespace {

class SortExpander {
public:
  explicit SortExpander(ArgSortOp op)
      : op(op), builder(op),
        ranges(getIndexRanges(op.getKeys().getDefiningOp())),
        sorter(builder, op.getName(),
               IndexRanges(ArrayRef(ranges).drop_back())),
        length(ranges.back().size) {}

  void run(Shortcuts shortcuts);

private:
  Integer getOrderedBits(Value key);
  Entry getEntry(ValueRange row, Integer position);
  Value countWanted();
  EntryList selectAmong(const EntryList &list);
  EntryList select(const EntryList &all);

  bool wantsFew() const {
    return getConstantIntValue(wanted).value_or(INT64_MAX) <= kFewResults;
  }

  ArgSortOp op;
  StatementBuilder builder;
  IndexRanges ranges;
  EntrySorter sorter;
  Value length;
  /// How many of a row's results are read.
  Value wanted;
};

} // namespace

Integer SortExpander::getOrderedBits(Value key) {
  if (key.getType().isInteger())
    return builder.wrap(key);
  unsigned width = key.getType().getIntOrFloatBitWidth();
  int64_t greatest = llvm::maxIntN(width);
  Integer bits = builder.wrap(
      arith::BitcastOp::create(builder, builder.getIntegerType(width), key));
  Integer size = bits & greatest;
  Integer isNumber = builder.wrap(
      arith::CmpFOp::create(builder, arith::CmpFPredicate::ORD, key, key));
  return isNumber.select((bits < 0).select(size.like(0) - size, size),
                         greatest);
}

Entry SortExpander::getEntry(ValueRange row, Integer position) {
  SmallVector<Value> at = row;
  at.push_back(position);
  Integer counts = position < length;
  if (op.getFilter())
    counts = counts & builder.load(op.getFilter(), at);
  unsigned width = op.getKeys().getType().getElementTypeBitWidth();
  Integer key = counts.select(getOrderedBits(builder.load(op.getKeys(), at)),
                              llvm::maxIntN(width));
  Integer tag = counts.select(position, position + kLeftOut);
  if (width == 64)
    return {key, tag};
  return {key.to(64).apply<arith::ShLIOp>(32) | tag};
}

/// Goes by the subscripts that are indices or constants.
Value SortExpander::countWanted() {
  Integer most = builder.constant(1);
  for (Operation *user : op->getUsers()) {
    auto load = dyn_cast<LoadOp>(user);
    if (!load)
      return length;
    Value rank = load.getSubscripts().back();
    Value count = getIndexSize(rank);
    if (std::optional<int64_t> constant = getConstantIntValue(rank))
      count = builder.constant(std::min(*constant, ArgSortOp::kLongestRow) + 1);
    if (!count || isOpenSize(count) ||
        getExpectedSize(count) >= getExpectedSize(length) ||
        count.getParentBlock() != op->getBlock() ||
        !count.getDefiningOp()->isBeforeInBlock(op))
      return length;
    most = builder.wrap(count).max(most);
  }
  return most;
}

EntryList SortExpander::selectAmong(const EntryList &list) {
  return wantsFew() ? sorter.takeMinima(list, *getConstantIntValue(wanted))
                    : sorter.sort(list, wanted);
}

/// Climbs a pyramid of groups' minima, and on the way down looks only into the
/// groups that were chosen above.
EntryList SortExpander::select(const EntryList &all) {
  int64_t members = wantsFew() ? kMembersOfFewResults : kMembers;
  int64_t longest =
      wantsFew() ? kKeptRow : 2 * members * getExpectedSize(wanted);
  int64_t covered = 1;
  while (getExpectedSize(length) > longest * covered)
    covered *= members;

  // Padding gives every group its members, and every choice enough entries.
  Integer top = (builder.wrap(length) + (covered - 1))
                    .apply<FloorDivOp>(covered)
                    .max(wanted);
  SmallVector<EntryList> levels{all};
  levels.front().length = top * covered;
  while (covered > 1) {
    covered /= members;
    levels.push_back(
        sorter.findGroupMinima(levels.back(), top * covered, members));
  }

  EntryList chosen = selectAmong(levels.back());
  while (levels.size() > 1) {
    Value groups = levels.pop_back_val().length;
    // One kernel's threads cannot suit the lists of two levels.
    if (wantsFew())
      chosen = sorter.store(chosen);
    auto getMember = [=, this, below = levels.back()](ValueRange row,
                                                      Integer number) {
      Entry least = chosen.get(row, number.apply<FloorDivOp>(members));
      Integer group =
          (builder.wrap(least.back()) & (kLeftOut - 1)).apply<ModOp>(groups);
      return below.get(row, number.apply<ModOp>(members) * groups + group);
    };
    chosen =
        selectAmong({builder.wrap(wanted) * members, all.words, getMember});
  }
  return chosen;
}

void SortExpander::run(Shortcuts shortcuts) {
  EntryList all{length,
                op.getKeys().getType().getElementTypeBitWidth() / size_t{32},
                [this](ValueRange row, Integer position) {
                  return getEntry(row, position);
                }};
  wanted = shortcuts == Shortcuts::Taken ? countWanted() : length;
  EntryList sorted = wanted == length ? sorter.sort(all, length) : select(all);
  Value order = builder.define(
      op.getName(), sorter.extend({{"rank", wanted}}), [&](ValueRange at) {
        Entry entry = sorted.get(at.drop_back(), builder.wrap(at.back()));
        Integer tag = builder.wrap(entry.back()) & UINT32_MAX;
        return (tag < kLeftOut).select(tag, -1);
      });
  op.replaceAllUsesWith(order);
  op.erase();
}

void mlir::kgen::expandSorts(OperatorOp op, Shortcuts shortcuts) {
  auto sorts = llvm::to_vector(op.getOps<ArgSortOp>());
  for (ArgSortOp sort : sorts)
    SortExpander(sort).run(shortcuts);
  if (!sorts.empty())
    simplify(op);
}

namespace {
struct ExpandSorts : mlir::kgen::impl::ExpandSortsPassBase<ExpandSorts> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      expandSorts(op, Shortcuts::Taken);
  }
};
} // namespace
