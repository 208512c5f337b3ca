// An index that is a subscript and no more runs along a row. The other indices
// number the rows, and the other subscripts make each row's key.

#include "SortTerms.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

/// Sorting a row's key costs about as much as adding so many terms atomically.
constexpr double kShortestRow = 64;
/// With more rows for each place than this, the sums are few and long, and a
/// wide copy of the base is small beside the terms.
constexpr double kMostRowsPerPlace = 8;

namespace {

class TermSorter {
public:
  explicit TermSorter(ScatterOp scatter);

  bool isWorthwhile() const;
  void run();

private:
  SmallVector<Value> getIndices(Value row, ValueRange columns);
  Value buildKey(Value row);
  Value buildSum(Integer first, ValueRange columns);

  ScatterOp scatter;
  StatementOp statement;
  StatementBuilder builder;
  /// For each subscript, whether it is a column; likewise for each index.
  SmallVector<bool> isColumnSubscript, isColumnIndex;
  IndexRanges columnRanges;
  SmallVector<Value> rowSizes, placeSizes;
  Value rows, terms, order, lengths;
};

} // namespace

TermSorter::TermSorter(ScatterOp scatter)
    : scatter(scatter), statement(scatter.getStatement()), builder(scatter) {
  ValueRange subscripts = scatter.getSend().getSubscripts();
  auto isColumn = [&](Value value) {
    return isa<BlockArgument>(value) && llvm::count(subscripts, value) == 1 &&
           llvm::none_of(subscripts, [&](Value other) {
             Operation *op = other.getDefiningOp();
             return op && findDependencies(op, statement).contains(value);
           });
  };
  for (auto [index, range] : llvm::zip_equal(
           statement.getBody()->getArguments(), getIndexRanges(statement))) {
    if (isColumnIndex.emplace_back(isColumn(index)))
      columnRanges.push_back(range);
    else
      rowSizes.push_back(range.size);
  }
  for (auto [subscript, size] :
       llvm::zip_equal(subscripts, getTensorSizes(scatter)))
    if (!isColumnSubscript.emplace_back(isColumn(subscript)))
      placeSizes.push_back(size);
}

bool TermSorter::isWorthwhile() const {
  double count = getExpectedCount(rowSizes);
  return getExpectedCount(StatementOp(statement).getSizes()) >=
             kShortestRow * std::max(count, 1.0) &&
         count <= kMostRowsPerPlace * getExpectedCount(placeSizes) &&
         count <= ArgSortOp::kLongestRow;
}

SmallVector<Value> TermSorter::getIndices(Value row, ValueRange columns) {
  SmallVector<Value> ofRow = builder.delinearize(row, rowSizes), indices;
  size_t taken = 0;
  for (bool isColumn : isColumnIndex)
    indices.push_back(isColumn ? columns[taken++]
                               : ofRow[indices.size() - taken]);
  return indices;
}

/// The row-major number of a row's place, or -1 if that is out of range.
Value TermSorter::buildKey(Value row) {
  SmallVector<Value> anywhere(columnRanges.size(), builder.constant(0)), place;
  SmallVector<Value> sent =
      builder.evaluate(*statement.getBody(), getIndices(row, anywhere));
  for (auto [subscript, isColumn] :
       llvm::zip_equal(llvm::drop_begin(sent), isColumnSubscript))
    if (!isColumn)
      place.push_back(subscript);
  Integer key = builder.linearize(place, placeSizes);
  for (auto [subscript, size] : llvm::zip_equal(place, placeSizes))
    key = builder.wrap(subscript)
              .compare(CmpIPredicate::ult, size)
              .select(key, -1);
  bool isSmall = llvm::all_of(placeSizes,
                              [](Value size) {
                                return getConstantIntValue(size).has_value();
                              }) &&
                 getExpectedCount(placeSizes) <= INT32_MAX;
  return isSmall ? builder.convert(key, builder.getI32Type()) : Value(key);
}

/// Most runs have one row, so that one stays out of the loop. Beyond a run, the
/// subscript -1 keeps a tile from reading rows for nothing.
Value TermSorter::buildSum(Integer first, ValueRange columns) {
  Integer length = builder.wrap(builder.load(lengths, Value(first)));
  auto read = [&](Integer offset, Integer isInRun) {
    Integer row = builder.wrap(builder.load(order, Value(first + offset)));
    return builder.load(terms, getIndices(isInRun.select(row, -1), columns));
  };
  Value head = read(builder.constant(0), length > 0);
  Integer others = length - 1;
  Value rest = builder.reduce(Combiner::Sum, {"next", rows}, [&](Integer next) {
    Integer isInRun = next < others;
    return StatementBuilder::Term{read(next + 1, isInRun), isInRun};
  });
  return arith::getReductionOp(scatter.getKind(), builder, builder.getLoc(),
                               head, rest);
}

static bool holdsZeros(Value tensor) {
  auto statement = tensor.getDefiningOp<StatementOp>();
  return statement && matchPattern(statement.getBody()->back().getOperand(0),
                                   m_PosZeroFloat());
}

void TermSorter::run() {
  StringRef name = statement.getName();
  rows = builder.multiply(rowSizes);
  IndexRange byRow{"row", rows};
  terms = builder.define(
      name + ".term", getIndexRanges(statement), [&](ValueRange at) {
        return builder.evaluate(*statement.getBody(), at).front();
      });
  StatementOp keys = builder.define(
      name + ".key", byRow, [&](ValueRange at) { return buildKey(at[0]); });
  order = ArgSortOp::create(builder, keys.getType().clone(builder.getI64Type()),
                            (name + ".order").str(), keys, Value());
  auto getKey = [&](Value rank) {
    return builder.wrap(builder.convert(
        builder.load(keys, builder.load(order, rank)), builder.getI64Type()));
  };
  auto startsRun = [&](Integer rank) {
    return rank.equals(0) |
           getKey(rank).compare(CmpIPredicate::ne, Value(getKey(rank - 1)));
  };

  // A run's length stands at its start, and 0 elsewhere.
  lengths = builder.define(name + ".length", byRow, [&](ValueRange at) {
    Integer rank = builder.wrap(at[0]);
    Value next = builder.reduce(Combiner::Min, {"later", rows}, [&](Integer j) {
      return StatementBuilder::Term{j, (j > rank) & startsRun(j)};
    });
    return (startsRun(rank) & (getKey(rank) > -1))
        .select(builder.wrap(next).min(rows) - rank, 0);
  });

  bool assigns = holdsZeros(scatter.getBase());
  IndexRanges ranges = columnRanges;
  ranges.insert(ranges.begin(), byRow);
  Value sums = builder.define(name, ranges, [&](ValueRange at) {
    Value sum = buildSum(builder.wrap(at[0]), at.drop_front());
    if (assigns)
      sum = builder.convert(sum, scatter.getType().getElementType());
    SmallVector<Value> subscripts = builder.evaluate(
        *statement.getBody(),
        getIndices(builder.load(order, at[0]), at.drop_front()));
    subscripts.erase(subscripts.begin());
    Value &keyed = subscripts[llvm::find(isColumnSubscript, false) -
                              isColumnSubscript.begin()];
    keyed = (builder.wrap(builder.load(lengths, at[0])) > 0)
                .select(builder.wrap(keyed), -1);
    return SendOp::create(builder, sum.getType(), sum, subscripts);
  });
  scatter.getSourceMutable().assign(sums);
  scatter.setDistinct(true);
  if (assigns)
    scatter.setKind(arith::AtomicRMWKind::assign);
  statement.erase();
}

bool kgen::trySortTerms(ScatterOp scatter) {
  TermSorter sorter(scatter);
  if (!sorter.isWorthwhile())
    return false;
  sorter.run();
  return true;
}
