#include "EntryLists.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using Term = StatementBuilder::Term;

/// So many comparisons take a GPU about as long as a launch does.
constexpr double kFewComparisons = 1 << 23;
/// Counting within a run this long costs no more than a merge.
constexpr int64_t kShortRun = 128;
/// Merging more runs at once searches more, but saves launches.
constexpr int64_t kWays = 4, kWaysOfFewEntries = 64;
constexpr double kFewEntries = 1 << 16;

IndexRanges EntrySorter::extend(ArrayRef<IndexRange> others) const {
  return llvm::to_vector_of<IndexRange>(
      llvm::concat<const IndexRange>(rows, others));
}

double EntrySorter::countRows() const {
  return getExpectedCount(
      llvm::map_to_vector(rows, [](IndexRange row) { return row.size; }));
}

Integer EntrySorter::isLess(const Entry &a, const Entry &b) {
  Integer last = builder.wrap(a.back()) < b.back();
  if (a.size() == 1)
    return last;
  Integer first = builder.wrap(a.front());
  return (first < b.front()) | (first.equals(b.front()) & last);
}

Entry EntrySorter::load(ArrayRef<Value> tensors, ValueRange row,
                        ValueRange others) {
  auto subscripts = llvm::to_vector(llvm::concat<Value>(row, others));
  return llvm::map_to_vector<2>(
      tensors, [&](Value tensor) { return builder.load(tensor, subscripts); });
}

EntryList EntrySorter::read(SmallVector<Value> tensors, Value length) {
  return {length, tensors.size(), [=, this](ValueRange row, Value position) {
            return load(tensors, row, position);
          }};
}

EntryList EntrySorter::store(const EntryList &list) {
  SmallVector<Value> tensors;
  for (size_t word : llvm::seq(list.words))
    tensors.push_back(builder.store(
        name + ".entries", extend({{"entry", list.length}}),
        [&](ValueRange at) {
          return list.get(at.drop_back(), builder.wrap(at.back()))[word];
        }));
  return read(tensors, list.length);
}

/// Gives a tensor for each word. A later word is the least among the entries
/// that tie in the earlier one.
SmallVector<Value> EntrySorter::findLeast(const Twine &suffix, size_t words,
                                          ArrayRef<IndexRange> own,
                                          IndexRange among,
                                          CandidateFn candidate) {
  SmallVector<Value> least;
  auto getTerm = [&](ValueRange at, Integer index) {
    auto [entry, counts] = candidate(at.take_front(rows.size()),
                                     at.drop_front(rows.size()), index);
    for (auto [tensor, word] : llvm::zip_first(least, entry)) {
      Integer ties = builder.wrap(word).equals(builder.load(tensor, at));
      counts = counts ? ties & counts : ties;
    }
    return Term{entry[least.size()], counts};
  };
  while (least.size() < words)
    least.push_back(
        builder.define(name + suffix, extend(own), [&](ValueRange at) {
          return builder.reduce(Combiner::Min, among, [&](Integer index) {
            return getTerm(at, index);
          });
        }));
  return least;
}

EntryList EntrySorter::takeMinima(const EntryList &list, int64_t count) {
  SmallVector<SmallVector<Value>> minima;
  auto follows = [&](ValueRange row, ValueRange, Integer position) {
    Entry entry = list.get(row, position);
    return std::pair(entry, minima.empty()
                                ? Value()
                                : isLess(load(minima.back(), row, {}), entry));
  };
  while (std::ssize(minima) < count)
    minima.push_back(
        findLeast(".least", list.words, {}, {"key", list.length}, follows));
  return {builder.constant(count), list.words,
          [=, this](ValueRange row, Integer position) {
            Entry entry = load(minima.front(), row, {});
            for (int64_t rank : llvm::seq<int64_t>(1, count))
              for (auto [word, other] :
                   llvm::zip_equal(entry, load(minima[rank], row, {})))
                word = position.equals(rank).select(builder.wrap(other), word);
            return entry;
          }};
}

EntryList EntrySorter::findGroupMinima(const EntryList &list, Value groups,
                                       int64_t members) {
  auto getMember = [&](ValueRange row, ValueRange group, Integer member) {
    return std::pair(list.get(row, member * groups + group.front()), Value());
  };
  SmallVector<Value> least =
      findLeast(".groups", list.words, IndexRange{"group", groups},
                {"member", builder.constant(members)}, getMember);
  for (Value word : least)
    word.getDefiningOp()->setAttr(kStoredAttrName, builder.getUnitAttr());
  return read(least, groups);
}

/// Scatters entries into a new list, whose every position gets one.
EntryList EntrySorter::move(const EntryList &list, ArrayRef<IndexRange> own,
                            Value length, MoveFn place) {
  auto placeAt = [&](ValueRange at) {
    return place(at.take_front(rows.size()), at.drop_front(rows.size()));
  };
  Value ranks = builder.define(name + ".rank", extend(own), [&](ValueRange at) {
    return placeAt(at).second;
  });
  SmallVector<Value> sizes, tensors;
  SmallVector<int64_t> shape;
  for (IndexRange range : extend({{"", length}})) {
    sizes.push_back(range.size);
    shape.push_back(
        getConstantIntValue(range.size).value_or(ShapedType::kDynamic));
  }
  auto type = RankedTensorType::get(shape, builder.getI64Type());
  for (size_t word : llvm::seq(list.words)) {
    Value memory = AllocOp::create(builder, type, sizes);
    Value sent =
        builder.define(name + ".sorted", extend(own), [&](ValueRange at) {
          SmallVector<Value> subscripts = at.take_front(rows.size());
          subscripts.push_back(builder.load(ranks, at));
          return SendOp::create(builder, builder.getI64Type(),
                                placeAt(at).first[word], subscripts);
        });
    tensors.push_back(ScatterOp::create(builder, type,
                                        arith::AtomicRMWKind::assign, sent,
                                        memory, /*distinct=*/true));
  }
  return read(tensors, length);
}

/// Orders each run by counting its smaller entries.
EntryList EntrySorter::sortRuns(const EntryList &list, Value run, Value kept) {
  IndexRanges own{{"entry", run}};
  if (run != list.length)
    own.insert(
        own.begin(),
        {"run", (builder.wrap(list.length) + run - 1).apply<FloorDivOp>(run)});
  return move(list, own, kept, [&](ValueRange row, ValueRange at) {
    Integer start =
        at.size() > 1 ? builder.wrap(at[0]) * run : builder.constant(0);
    Integer position = start + at.back();
    Entry entry = list.get(row, position);
    Value smaller =
        builder.reduce(Combiner::Sum, {"other", run}, [&](Integer j) {
          Integer counts = isLess(list.get(row, start + j), entry) &
                           (start + j < list.length);
          return Term{builder.convert(counts, builder.getI64Type())};
        });
    return std::pair(
        entry, Value((position < list.length).select(start + smaller, -1)));
  });
}

/// How many entries of the sorted run at `start` are less than `entry`.
Integer EntrySorter::search(const EntryList &list, ValueRange row,
                            Integer start, int64_t run, const Entry &entry) {
  Integer next = start;
  auto advance = [&](int64_t step) {
    Integer probe = next + (step - 1);
    next = next + (isLess(list.get(row, probe), entry) & (probe < list.length))
                      .select(next.like(step), 0);
  };
  for (int64_t step = run / 2; step > 0; step /= 2)
    advance(step);
  advance(1);
  return next - start;
}

/// Merges each `ways` neighbouring runs, whose length is a power of two.
EntryList EntrySorter::mergeRuns(const EntryList &list, int64_t run, Value ways,
                                 Value kept) {
  IndexRange entries{"entry", list.length};
  int64_t few = getConstantIntValue(ways).value_or(kWays + 1);
  return move(list, entries, kept, [&](ValueRange row, ValueRange at) {
    Integer position = builder.wrap(at[0]), merged = builder.wrap(ways) * run;
    Integer first = position.apply<FloorDivOp>(merged) * merged;
    Entry entry = list.get(row, position);
    auto countIn = [&](Integer way) {
      return Term{search(list, row, first + way * run, run, entry)};
    };
    if (few > kWays)
      return std::pair(
          entry,
          Value(first + builder.reduce(Combiner::Sum, {"run", ways}, countIn)));
    // One thread takes a few runs, and need not search the entry's own.
    Integer rank = first + position.apply<ModOp>(run);
    for (int64_t other : llvm::seq<int64_t>(1, few))
      rank =
          rank +
          countIn((position.apply<FloorDivOp>(run) + other).apply<ModOp>(ways))
              .value;
    return std::pair(entry, Value(rank));
  });
}

EntryList EntrySorter::sort(const EntryList &list, Value count) {
  int64_t length = getExpectedSize(list.length);
  double entries = countRows() * static_cast<double>(length);
  double pairs = entries * static_cast<double>(length);
  if (pairs <= kFewComparisons)
    return sortRuns(list, list.length, count);
  // Each entry is now read so often that it had better be ready.
  EntryList sorted = store(list);
  if (length <= 2 * kShortRun)
    return sortRuns(sorted, list.length, count);

  int64_t run = kShortRun;
  sorted = sortRuns(sorted, builder.constant(run), list.length);
  for (int64_t ways = entries <= kFewEntries ? kWaysOfFewEntries : kWays;
       run * ways < length; run *= ways)
    sorted = mergeRuns(sorted, run, builder.constant(ways), list.length);
  // The last merge takes all that are left, however long a dynamic row is.
  Value left = (builder.wrap(list.length) + (run - 1)).apply<FloorDivOp>(run);
  return mergeRuns(sorted, run, left, count);
}
