// An index that is a subscript and no more runs along a row. The other indices
// number the rows, and the other subscripts make each row's key.

#include "SortTerms.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

/// Sorting a row's key costs about as much as adding so many terms atomically.
constexpr double kShortestRow = 64;
/// With more rows for each place than this, the sums are few and long, and a
/// wide copy of the base is small beside the terms.
constexpr double kMostRowsPerPlace = 8;
/// Some places get very many rows, as common words do. So a run is cut at each
/// multiple of this, and its later pieces are added up side by side.
constexpr int64_t kPiece = 32;
/// What a loop over part of a run should expect. More would cost registers, and
/// so threads, where most runs have one row.
constexpr int64_t kUsualRun = 2;

namespace {

class TermSorter {
public:
  explicit TermSorter(ScatterOp scatter);

  bool isWorthwhile() const;
  void run();

private:
  SmallVector<Value> getIndices(Value row, ValueRange columns);
  Value buildKey(Value row);
  void buildRuns(StringRef name);
  Value readRow(Integer rank, Integer counts, ValueRange columns);
  Value addUp(Integer count, Value range,
              function_ref<Value(Integer, Integer)> read);
  Value buildPiece(Integer piece, ValueRange columns);
  Value buildSum(Integer first, ValueRange columns);
  Value buildSent(Integer rank, ValueRange columns, Type type);

  ScatterOp scatter;
  StatementOp statement;
  StatementBuilder builder;
  /// For each subscript, whether it is a column; likewise for each index.
  SmallVector<bool> isColumnSubscript, isColumnIndex;
  IndexRanges columnRanges;
  SmallVector<Value> rowSizes, placeSizes;
  Value rows, terms, order, sortedKeys;
  /// For each rank, how many rows its run has from there on; negated unless the
  /// run starts there, and 0 if its place is out of range.
  Value lengths;
  Value pieces;
  /// Open sizes.
  Value fewRows, fewPieces;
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

void TermSorter::buildRuns(StringRef name) {
  IndexRange byRow{"row", rows};
  StatementOp keys = builder.define(
      name + ".key", byRow, [&](ValueRange at) { return buildKey(at[0]); });
  Value positions =
      ArgSortOp::create(builder, keys.getType().clone(builder.getI64Type()),
                        (name + ".order").str(), keys, Value());
  order = builder.store(name + ".row", byRow, [&](ValueRange at) {
    return builder.load(positions, at);
  });
  sortedKeys = builder.store(name + ".place", byRow, [&](ValueRange at) {
    return builder.convert(builder.load(keys, builder.load(order, at)),
                           builder.getI64Type());
  });
  auto getKey = [&](Value rank) {
    return builder.wrap(builder.load(sortedKeys, rank));
  };
  auto startsRun = [&](Integer rank) {
    return rank.equals(0) |
           getKey(rank).compare(CmpIPredicate::ne, Value(getKey(rank - 1)));
  };
  lengths = builder.store(name + ".length", byRow, [&](ValueRange at) {
    Integer rank = builder.wrap(at[0]);
    Value next = builder.reduce(Combiner::Min, {"later", rows}, [&](Integer j) {
      return StatementBuilder::Term{j, (j > rank) & startsRun(j)};
    });
    Integer left = builder.wrap(next).min(rows) - rank;
    return (getKey(rank) > -1)
        .select(startsRun(rank).select(left, Value(left * -1)), 0);
  });
}

/// Reads nothing unless the row `counts`.
Value TermSorter::readRow(Integer rank, Integer counts, ValueRange columns) {
  Integer row = builder.wrap(builder.load(order, Value(rank)));
  return builder.load(terms, getIndices(counts.select(row, -1), columns));
}

/// Adds `read` of the numbers below `count`. That also learns whether a number
/// is one of those, so that the overhang of a tile touches no memory.
Value TermSorter::addUp(Integer count, Value range,
                        function_ref<Value(Integer, Integer)> read) {
  return builder.reduce(Combiner::Sum, {"next", range}, [&](Integer next) {
    Integer counts = next < count;
    return StatementBuilder::Term{read(next, counts), counts};
  });
}

/// The rows of a piece that belong to a run from before it.
Value TermSorter::buildPiece(Integer piece, ValueRange columns) {
  Integer first = piece * kPiece;
  Integer left = builder.wrap(builder.load(lengths, Value(first))) * -1;
  return addUp(left.min(kPiece), fewRows, [&](Integer next, Integer counts) {
    return readRow(first + next, counts, columns);
  });
}

/// Most runs have one row, so that one stays out of the loops.
Value TermSorter::buildSum(Integer first, ValueRange columns) {
  Integer length = builder.wrap(builder.load(lengths, Value(first)));
  Integer piece = first.apply<FloorDivOp>(kPiece) + 1;
  Integer own = length.min(piece * kPiece - first);
  Value sum = readRow(first, length > 0, columns);
  auto add = [&](Value more) {
    sum = arith::getReductionOp(scatter.getKind(), builder, builder.getLoc(),
                                sum, more);
  };
  add(addUp(own - 1, fewRows, [&](Integer next, Integer counts) {
    return readRow(first + next + 1, counts, columns);
  }));
  add(addUp((length - own + (kPiece - 1)).apply<FloorDivOp>(kPiece), fewPieces,
            [&](Integer next, Integer counts) {
              SmallVector<Value> subscripts = columns;
              subscripts.insert(subscripts.begin(),
                                counts.select(piece + next, -1));
              return builder.load(pieces, subscripts);
            }));
  return sum;
}

/// The first row of a run sends its sum, and the others nothing.
Value TermSorter::buildSent(Integer rank, ValueRange columns, Type type) {
  Value sum = builder.convert(buildSum(rank, columns), type);
  SmallVector<Value> place =
      builder.delinearize(builder.load(sortedKeys, Value(rank)), placeSizes);
  place.front() = (builder.wrap(builder.load(lengths, Value(rank))) > 0)
                      .select(builder.wrap(place.front()), -1);
  SmallVector<Value> indices = getIndices(rank, columns), subscripts;
  ArrayRef<Value> keyed = place;
  for (auto [subscript, isColumn] :
       llvm::zip_equal(scatter.getSend().getSubscripts(), isColumnSubscript))
    subscripts.push_back(
        isColumn ? indices[cast<BlockArgument>(subscript).getArgNumber()]
                 : keyed.consume_front());
  return SendOp::create(builder, type, sum, subscripts);
}

static bool holdsZeros(Value tensor) {
  auto statement = tensor.getDefiningOp<StatementOp>();
  return statement && matchPattern(statement.getBody()->back().getOperand(0),
                                   m_PosZeroFloat());
}

void TermSorter::run() {
  StringRef name = statement.getName();
  rows = builder.multiply(rowSizes);
  fewRows = OpenSizeOp::create(builder, builder.getI64Type(),
                               builder.constant(kUsualRun));
  fewPieces =
      OpenSizeOp::create(builder, builder.getI64Type(), builder.constant(1));
  terms = builder.define(
      name + ".term", getIndexRanges(statement), [&](ValueRange at) {
        return builder.evaluate(*statement.getBody(), at).front();
      });
  buildRuns(name);

  IndexRanges ranges = columnRanges;
  ranges.insert(
      ranges.begin(),
      {"piece", (builder.wrap(rows) + (kPiece - 1)).apply<FloorDivOp>(kPiece)});
  pieces = builder.store(name + ".piece", ranges, [&](ValueRange at) {
    return buildPiece(builder.wrap(at[0]), at.drop_front());
  });
  bool assigns = holdsZeros(scatter.getBase());
  Type sent = getElementTypeOrSelf(assigns ? scatter.getBase() : terms);
  ranges.front() = {"row", rows};
  Value sums = builder.define(name, ranges, [&](ValueRange at) {
    return buildSent(builder.wrap(at[0]), at.drop_front(), sent);
  });
  scatter.getSourceMutable().assign(sums);
  scatter.setDistinct(true);
  if (assigns)
    scatter.setKind(arith::AtomicRMWKind::assign);
  statement.erase();
}

bool mlir::kgen::trySortTerms(ScatterOp scatter) {
  TermSorter sorter(scatter);
  if (!sorter.isWorthwhile())
    return false;
  sorter.run();
  return true;
}
