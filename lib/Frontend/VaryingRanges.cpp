#include "VaryingRanges.h"

#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "OutsideTerms.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

//===----------------------------------------------------------------------===//
// Fixed lengths
//===----------------------------------------------------------------------===//

static bool isSame(const Expr *a, const Expr *b) {
  return a->kind == b->kind && a->token == b->token && a->loops.empty() &&
         a->comparisons == b->comparisons &&
         llvm::equal(a->operands, b->operands, isSame);
}

/// Appends what a sum adds to `added`, and what it subtracts to `subtracted`.
static void splitSum(const Expr *sum, SmallVectorImpl<const Expr *> &added,
                     SmallVectorImpl<const Expr *> &subtracted) {
  if (sum->kind != Expr::Kind::Binary ||
      (sum->token != "+" && sum->token != "-"))
    return added.push_back(sum);
  splitSum(sum->operands[0], added, subtracted);
  if (sum->token == "+")
    splitSum(sum->operands[1], added, subtracted);
  else // NOLINTNEXTLINE(readability-suspicious-call-argument)
    splitSum(sum->operands[1], subtracted, added);
}

std::optional<Value>
frontend::emitFixedLength(const Loop &loop, SizeEmitter &sizes,
                          function_ref<bool(const Expr &)> isSize) {
  SmallVector<const Expr *> added, subtracted;
  splitSum(loop.stop, added, subtracted);
  if (loop.start) // NOLINTNEXTLINE(readability-suspicious-call-argument)
    splitSum(loop.start, subtracted, added);
  llvm::erase_if(added, [&](const Expr *part) {
    auto *same = llvm::find_if(
        subtracted, [&](const Expr *other) { return isSame(part, other); });
    return same != subtracted.end() && subtracted.erase(same);
  });
  for (const Expr *part : llvm::concat<const Expr *>(added, subtracted))
    if (!isSize(*part))
      return std::nullopt;

  Value zero = sizes.emitConstant(loop.index, 0), length = zero;
  for (const Expr *part : added)
    length =
        sizes.emitBinary<arith::AddIOp>(loop.index, length, sizes.emit(*part));
  for (const Expr *part : subtracted)
    length =
        sizes.emitBinary<arith::SubIOp>(loop.index, length, sizes.emit(*part));
  return sizes.emitBinary<arith::MaxSIOp>(loop.index, length, zero);
}

//===----------------------------------------------------------------------===//
// Varying lengths
//===----------------------------------------------------------------------===//

namespace {

/// Beyond this, a constant is not added up here, where nothing may overflow.
constexpr int64_t kMaxConstant = int64_t{1} << 40;

/// What a range is taken to cost where no tensor suggests its length.
constexpr int64_t kGuessedLength = 256;

/// A size or null, plus a constant. Keeping them apart shows that `n + 1` is at
/// most `N` itself, which lets `j` share a dimension with `n`.
struct Limit {
  Value base;
  int64_t offset = 0;
};

/// The least and the greatest that a value can be, where that is known.
struct Interval {
  std::optional<Limit> low, high;
};

class RangeResolver {
public:
  RangeResolver(const Paddings &paddings, SizeEmitter &sizes)
      : paddings(paddings), sizes(sizes) {}

  /// Sets the index's size, and returns what to add to it, or null.
  FailureOr<Value> resolve(const VaryingRange &range);

private:
  using MaybeLimit = std::optional<Limit>;

  Value emit(Limit limit);
  template <typename Op>
  MaybeLimit combine(MaybeLimit a, MaybeLimit b);
  Interval getInterval(Value value);
  Interval computeInterval(Operation *op);
  MaybeLimit findReach(Value value, bool onlyBare);
  Value emitOpenSize(const VaryingRange &range);

  const Paddings &paddings;
  SizeEmitter &sizes;
  StringRef place;
  DenseMap<Value, Interval> intervals;
  DenseMap<Value, MaybeLimit> reaches;
};

} // namespace

Value RangeResolver::emit(Limit limit) {
  if (limit.base && limit.offset == 0)
    return limit.base;
  Value offset = sizes.emitConstant(place, limit.offset);
  return limit.base ? sizes.emitBinary<arith::AddIOp>(place, limit.base, offset)
                    : offset;
}

template <typename Op>
std::optional<Limit> RangeResolver::combine(MaybeLimit a, MaybeLimit b) {
  constexpr bool kIsAdd = std::is_same_v<Op, arith::AddIOp>;
  constexpr bool kIsSub = std::is_same_v<Op, arith::SubIOp>;
  constexpr bool kIsMax = std::is_same_v<Op, arith::MaxSIOp>;
  constexpr bool kIsMin = std::is_same_v<Op, arith::MinSIOp>;
  if (!a || !b || std::abs(a->offset) > kMaxConstant)
    return std::nullopt;
  if (kIsAdd && !(a->base && b->base))
    return Limit{a->base ? a->base : b->base, a->offset + b->offset};
  if (kIsSub && !b->base)
    return Limit{a->base, a->offset - b->offset};
  if ((kIsMax || kIsMin) && a->base == b->base)
    return (a->offset > b->offset) == kIsMax ? a : b;
  Value size = sizes.emitBinary<Op>(place, emit(*a), emit(*b));
  return size ? MaybeLimit(Limit{size}) : std::nullopt;
}

Interval RangeResolver::computeInterval(Operation *op) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, FloorDivOp,
           arith::MinSIOp, arith::MaxSIOp>(op))
    return {};
  Interval a = getInterval(op->getOperand(0));
  Interval b = getInterval(op->getOperand(1));
  if (isa<arith::AddIOp>(op))
    return {combine<arith::AddIOp>(a.low, b.low),
            combine<arith::AddIOp>(a.high, b.high)};
  if (isa<arith::SubIOp>(op))
    return {combine<arith::SubIOp>(a.low, b.high),
            combine<arith::SubIOp>(a.high, b.low)};
  // One side is enough to cap a minimum, or to hold up a maximum.
  if (isa<arith::MinSIOp>(op))
    return {combine<arith::MinSIOp>(a.low, b.low),
            combine<arith::MinSIOp>(a.high ? a.high : b.high,
                                    b.high ? b.high : a.high)};
  if (isa<arith::MaxSIOp>(op))
    return {
        combine<arith::MaxSIOp>(a.low ? a.low : b.low, b.low ? b.low : a.low),
        combine<arith::MaxSIOp>(a.high, b.high)};
  if (getConstantIntValue(op->getOperand(1)).value_or(0) <= 0)
    return {};
  if (isa<FloorDivOp>(op))
    return {combine<FloorDivOp>(a.low, b.low),
            combine<FloorDivOp>(a.high, b.low)};
  return {combine<arith::MulIOp>(a.low, b.low),
          combine<arith::MulIOp>(a.high, b.low)};
}

Interval RangeResolver::getInterval(Value value) {
  if (auto known = intervals.find(value); known != intervals.end())
    return known->second;
  Interval interval;
  if (std::optional<int64_t> constant = getConstantIntValue(value)) {
    if (*constant >= -kMaxConstant && *constant <= kMaxConstant)
      interval.low = interval.high = Limit{{}, *constant};
  } else if (Value size = getIndexSize(value)) {
    interval = {Limit(), Limit{size, -1}};
  } else if (isa<AxisOp, DerivedAxisOp>(value.getDefiningOp())) {
    interval.low = interval.high = Limit{value};
  } else {
    interval = computeInterval(value.getDefiningOp());
  }
  return intervals[value] = interval;
}

/// For how many consecutive values of `value` a subscript that is made of it
/// can stay inside its tensor.
std::optional<Limit> RangeResolver::findReach(Value value, bool onlyBare) {
  if (auto known = reaches.find(value); !onlyBare && known != reaches.end())
    return known->second;
  MaybeLimit widest;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    MaybeLimit reach;
    if (auto load = dyn_cast<LoadOp>(user))
      reach = {getTensorSizes(load.getSource())[use.getOperandNumber() - 1]};
    else if (!onlyBare &&
             isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(user))
      reach = findReach(user->getResult(0), onlyBare);
    else if (!onlyBare && isa<FloorDivOp>(user) && use.getOperandNumber() == 0)
      reach = combine<arith::MulIOp>(findReach(user->getResult(0), onlyBare),
                                     getInterval(user->getOperand(1)).high);
    if (reach)
      widest = widest ? combine<arith::MaxSIOp>(widest, reach) : reach;
  }
  return onlyBare ? widest : reaches[value] = widest;
}

Value RangeResolver::emitOpenSize(const VaryingRange &range) {
  MaybeLimit hint =
      combine<arith::MaxSIOp>(findReach(range.index, /*onlyBare=*/false)
                                  .value_or(Limit{{}, kGuessedLength}),
                              Limit());
  if (!hint)
    return {};
  OpBuilder builder(
      range.index.getOwner()->getParentOp()->getParentOfType<StatementOp>());
  return OpenSizeOp::create(builder, range.index.getLoc(), builder.getI64Type(),
                            emit(*hint));
}

FailureOr<Value> RangeResolver::resolve(const VaryingRange &range) {
  place = range.name;
  MaybeLimit low = getInterval(range.start).low;
  MaybeLimit high = getInterval(range.stop).high;
  intervals[range.index] = {low, combine<arith::AddIOp>(high, Limit{{}, -1})};
  if (range.hasFixedLength)
    return range.start;

  // Where `j` can be its own index, rows with other ranges share their reads.
  MaybeLimit extent = findReach(range.index, /*onlyBare=*/true);
  Value size, origin;
  if (low && high) {
    low = combine<arith::MinSIOp>(low, Limit());
    high = combine<arith::MaxSIOp>(high, extent.value_or(Limit()));
    extent = combine<arith::SubIOp>(high, low);
    size = extent ? emit(*extent) : nullptr;
    if (low && (low->base || low->offset != 0))
      origin = emit(*low);
  } else if (extent &&
             succeeded(addOutsideTerms(range, emit(*extent), paddings))) {
    size = emit(*extent);
  } else {
    size = emitOpenSize(range);
    origin = range.start;
  }
  if (!size)
    return failure();
  range.index.getOwner()->getParentOp()->setOperand(range.index.getArgNumber(),
                                                    size);
  return origin;
}

/// Makes the filter of an index that counts from the range's start compare it
/// with the range's length, which is the form in which it ends a loop.
static void boundByLength(const VaryingRange &range) {
  Operation *test = range.tests[1].getDefiningOp();
  ImplicitLocOpBuilder builder(test->getLoc(), test);
  Integer length = (Integer(builder, range.stop).max(range.start) - range.start)
                       .min(LinearForm::kFar);
  test->setOperands({range.index, length});
  builder.setInsertionPoint(range.tests[0].getDefiningOp());
  Value(range.tests[0]).replaceAllUsesWith(Integer(builder, -1, /*width=*/1));
}

/// Turns the index into `j` for all its uses.
static void addOrigin(BlockArgument index, Value origin) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(index.getLoc(), index.getOwner());
  if (origin.getParentBlock() == index.getOwner())
    builder.setInsertionPointAfterValue(origin);
  auto j = arith::AddIOp::create(builder, index, origin);
  index.replaceAllUsesExcept(j, j);
}

/// Makes a position count from the range's start, and not from `origin`.
static void countFromStart(const VaryingRange &range, Value origin) {
  auto reduction = cast<ReduceOp>(range.index.getOwner()->getParentOp());
  ImplicitLocOpBuilder builder(reduction.getLoc(), reduction.getContext());
  builder.setInsertionPointAfter(reduction);
  auto uses = llvm::to_vector(llvm::make_pointer_range(reduction->getUses()));
  Integer skipped(builder, range.start), position(builder, reduction);
  if (origin)
    skipped = skipped - origin;
  for (Value size : reduction.getSizes().drop_front())
    skipped = skipped * size;
  Value counted = (position < 0).select(position, position - skipped);
  for (OpOperand *use : uses)
    use->set(counted);
}

LogicalResult frontend::resolveRanges(ArrayRef<VaryingRange> ranges,
                                      const Paddings &paddings,
                                      SizeEmitter &sizes) {
  RangeResolver resolver(paddings, sizes);
  SmallVector<Value> origins;
  for (const VaryingRange &range : ranges) {
    FailureOr<Value> origin = resolver.resolve(range);
    if (failed(origin))
      return failure();
    origins.push_back(*origin);
  }
  // An inner origin may be an outer index, so it must be in use by then.
  for (auto [range, origin] : llvm::reverse(llvm::zip(ranges, origins))) {
    if (range.hasPosition && origin != range.start)
      countFromStart(range, origin);
    if (origin)
      addOrigin(range.index, origin);
    if (isOpenSize(getIndexSize(range.index)))
      boundByLength(range);
  }
  return success();
}
