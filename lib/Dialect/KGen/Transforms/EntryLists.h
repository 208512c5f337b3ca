// Puts lists of distinct integer entries in order, with statements. There is a
// list for each row of a sort, and all rows go side by side.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_ENTRYLISTS_H
#define KGEN_DIALECT_KGEN_TRANSFORMS_ENTRYLISTS_H

#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"

namespace mlir::kgen {

/// One or two signed i64 words, the more significant first.
using Entry = SmallVector<Value, 2>;

struct EntryList {
  Value length;
  size_t words;
  /// Emits the entry at a position of a row.
  std::function<Entry(ValueRange row, Integer position)> get;
};

class EntrySorter {
public:
  /// The names of new statements start with `name`.
  EntrySorter(StatementBuilder &builder, StringRef name, IndexRanges rows)
      : builder(builder), name(name), rows(std::move(rows)) {}

  /// These give the `count` least entries, in order; there must be that many.
  /// The first sorts them all, and the second takes one minimum after another.
  EntryList sort(const EntryList &list, Value count);
  EntryList takeMinima(const EntryList &list, int64_t count);

  /// For each of `groups`, the least of the `members` entries whose positions
  /// leave its number as their remainder.
  EntryList findGroupMinima(const EntryList &list, Value groups,
                            int64_t members);

  EntryList store(const EntryList &list);

  /// The rows' ranges, and then others.
  IndexRanges extend(ArrayRef<IndexRange> others) const;
  double countRows() const;

private:
  /// Gives an entry, and whether it counts or else null.
  using CandidateFn = function_ref<std::pair<Entry, Value>(
      ValueRange row, ValueRange own, Integer index)>;
  /// Gives an entry, and its position in a new list.
  using MoveFn =
      function_ref<std::pair<Entry, Value>(ValueRange row, ValueRange own)>;

  Integer isLess(const Entry &a, const Entry &b);
  Entry load(ArrayRef<Value> tensors, ValueRange row, ValueRange others);

  EntryList read(SmallVector<Value> tensors, Value length);
  SmallVector<Value> findLeast(const Twine &suffix, size_t words,
                               ArrayRef<IndexRange> own, IndexRange among,
                               CandidateFn candidate);
  EntryList move(const EntryList &list, ArrayRef<IndexRange> own, Value length,
                 MoveFn place);
  EntryList sortRuns(const EntryList &list, Value run, Value kept);
  Integer search(const EntryList &list, ValueRange row, Integer start,
                 int64_t run, const Entry &entry);
  EntryList mergeRuns(const EntryList &list, int64_t run, Value ways,
                      Value kept);

  StatementBuilder &builder;
  StringRef name;
  IndexRanges rows;
};

} // namespace mlir::kgen

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_ENTRYLISTS_H
