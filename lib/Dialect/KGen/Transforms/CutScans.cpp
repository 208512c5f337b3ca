// With chunks of C terms, a scan `y[n]` becomes
//
//   local[c,i] = the inclusive scan of chunk c
//   before[c]  = the exclusive scan of each chunk's last element
//   y[n]       = the reduction of before[n // C] and local[n // C, n % C]

#include "CutScans.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::kgen;

/// Cutting moves twice the bytes, and so loses to this many whole lines.
constexpr double kEnoughBlocks = 16;
/// One block scans about so many elements while the extra kernels start.
constexpr double kLeastElements = 1 << 17;
constexpr int64_t kChunkElements = 4096;
/// Lines that are neighbours in memory go to one block.
constexpr double kNeighbours = 32;

namespace {

class Cutter {
public:
  Cutter(StatementOp scan, Scan match, int64_t length)
      : scan(scan), reduction(getReduction(scan)), match(match),
        position(match.n.getArgNumber()), builder(scan.getLoc(), scan),
        length(builder, length),
        count((Integer(builder, getIndexSize(match.n)) + (length - 1))
                  .apply<FloorDivOp>(length)) {}

  void run();

private:
  StatementOp start(StringRef suffix, ArrayRef<Value> sizes);
  StatementOp buildLocal();
  Integer startReduction(Value size);
  Value read(StatementOp source, StatementOp reader, ValueRange subscripts);

  StatementOp scan;
  ReduceOp reduction;
  Scan match;
  unsigned position;
  ImplicitLocOpBuilder builder;
  /// Of one chunk, and of the chunks.
  Integer length, count;
};

} // namespace

/// Starts a statement with indices of `sizes` in place of the scanned one.
StatementOp Cutter::start(StringRef suffix, ArrayRef<Value> sizes) {
  SmallVector<Value> all(scan.getSizes());
  all.insert(all.erase(all.begin() + position), sizes.begin(), sizes.end());
  SmallVector<Attribute> names(scan.getIndices().getValue());
  if (sizes.size() > 1)
    names.insert(names.begin() + position, builder.getStringAttr("chunk"));
  auto shape = llvm::map_to_vector(all, [](Value size) {
    return getConstantIntValue(size).value_or(ShapedType::kDynamic);
  });
  builder.setInsertionPoint(scan);
  auto statement =
      StatementOp::create(builder, scan.getType().clone(shape),
                          builder.getStringAttr(scan.getName() + suffix),
                          builder.getArrayAttr(names), all);
  Block *body = builder.createBlock(&statement.getBodyRegion());
  for (Value size : all)
    body->addArgument(size.getType(), scan.getLoc());
  return statement;
}

/// Yields a reduction like the scan's, moves into it, and returns its index.
Integer Cutter::startReduction(Value size) {
  auto inner =
      ReduceOp::create(builder, reduction.getType(), reduction.getCombiner(),
                       builder.getStrArrayAttr({"part"}), size);
  YieldOp::create(builder, inner, Value());
  Block *body = builder.createBlock(&inner.getBodyRegion(), {}, size.getType(),
                                    scan.getLoc());
  return {builder, body->getArgument(0)};
}

Value Cutter::read(StatementOp source, StatementOp reader,
                   ValueRange subscripts) {
  auto all = llvm::to_vector_of<Value>(reader.getBody()->getArguments());
  all.insert(all.erase(all.begin() + position), subscripts.begin(),
             subscripts.end());
  return LoadOp::create(builder, reduction.getType(), source, all);
}

StatementOp Cutter::buildLocal() {
  StatementOp local = start(".local", {count, length});
  auto indices = llvm::to_vector_of<Value>(local.getBody()->getArguments());
  Integer chunk(builder, indices[position]);
  indices.erase(indices.begin() + position);
  IRMapping mapping;
  mapping.map(scan.getBody()->getArguments(), indices);
  for (Operation &op : *scan.getBody())
    builder.clone(op, mapping);

  ReduceOp inner = getReduction(local);
  inner->setOperand(match.j.getArgNumber(), length);
  auto bound = cast<arith::CmpIOp>(*indices[position].user_begin());
  bound.setPredicate(match.reverse ? arith::CmpIPredicate::sge
                                   : arith::CmpIPredicate::sle);
  builder.setInsertionPointToStart(inner.getBody());
  Value j = chunk * length + bound.getLhs();
  bound.getLhs().replaceUsesWithIf(j, [&](OpOperand &use) {
    return use.getOwner() != bound && use.getOwner() != j.getDefiningOp();
  });

  auto yield = cast<YieldOp>(inner.getBody()->back());
  Operation *old = yield.getFilter().getDefiningOp();
  builder.setInsertionPoint(yield);
  Integer filter = Integer(builder, j) < getIndexSize(match.j);
  if (match.filter)
    filter = filter & mapping.lookupOrDefault(match.filter);
  yield.getFilterMutable().assign(filter & bound.getResult());
  if (old != bound)
    old->erase();
  return local;
}

void Cutter::run() {
  Integer two(builder, 2), last = match.reverse ? length.like(0) : length - 1;
  StatementOp local = buildLocal();

  StatementOp before = start(".before", {count});
  Value chunk = before.getBody()->getArgument(position);
  Integer other = startReduction(count);
  Value total = read(local, before, {other, last});
  YieldOp::create(builder, total,
                  match.reverse ? other > chunk : other < chunk);

  StatementOp whole = start("", {getIndexSize(match.n)});
  Integer n(builder, whole.getBody()->getArgument(position));
  chunk = n.apply<FloorDivOp>(length);
  Integer place = n.apply<ModOp>(length);
  if (match.exclusive)
    place = place + (match.reverse ? 1 : -1);
  Value own = read(local, whole, {chunk, place});
  Value earlier = read(before, whole, chunk);
  Integer isEarlier = startReduction(two).equals(0);
  Value term = arith::SelectOp::create(builder, isEarlier, earlier, own);
  YieldOp::create(
      builder, term,
      match.exclusive
          ? Value(isEarlier | place.compare(arith::CmpIPredicate::ult, length))
          : Value());
  scan.replaceAllUsesWith(whole.getResult());
  scan.erase();
}

void mlir::kgen::cutIfFewLines(StatementOp statement) {
  std::optional<Scan> scan = matchScan(statement);
  // The results of these do not combine as their terms do.
  if (!scan ||
      llvm::is_contained({Combiner::Mean, Combiner::ArgMax, Combiner::ArgMin},
                         getReduction(statement).getCombiner()))
    return;
  if (int64_t length =
          chooseChunkLength(statement.getSizes(), scan->n.getArgNumber()))
    Cutter(statement, *scan, length).run();
}

int64_t mlir::kgen::chooseChunkLength(ValueRange sizes, unsigned position) {
  double length = getExpectedCount(sizes[position]);
  double together = std::clamp(getExpectedCount(sizes.drop_front(position + 1)),
                               1.0, kNeighbours);
  if (length * together < kLeastElements ||
      getExpectedCount(sizes) >= kEnoughBlocks * length * together)
    return 0;
  return together > 1 ? kChunkElements / 16 : kChunkElements;
}
