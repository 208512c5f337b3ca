// If only the bound of a reduction varies with some indices, their results are
// all prefixes of one scan.

#include "CutScans.h"
#include "InlineMasks.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FORMSCANSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

namespace {

constexpr size_t kMaxConditions = 32;

/// Storing every prefix pays only if several of them are read.
constexpr double kFewestBounds = 8;

struct Condition {
  Value value;
  bool isNegated;
};

/// `j <= limit`, or `j >= limit` if `reverse`.
struct Bound {
  BlockArgument j;
  bool reverse;
  LinearForm limit;
};

class ScanFormer {
public:
  ScanFormer(StatementOp statement, ReduceOp reduction);

  /// Gives whether it formed a scan, which may have erased the statement.
  bool run();

private:
  uint64_t getIndices(Value value) const { return indices.lookup(value); }
  void addCondition(Value value, bool isNegated);
  Value peelMasks(Value value);
  Value peelFactor(Operation *product, int depth);
  std::optional<Bound> matchBound(Condition condition) const;
  std::optional<int64_t> getShift(const Bound &bound) const;
  StatementOp buildScan(const Bound &bound, uint64_t moving, bool exclusive);
  void readPrefixes(StatementOp scan, const Bound &bound, uint64_t moving);

  StatementOp statement;
  ReduceOp reduction;
  /// The indices that each value depends on as bits, the statement's first.
  DenseMap<Value, uint64_t> indices;
  uint64_t reduced = 0;
  Value term;
  SmallVector<Condition> conditions;
};

} // namespace

/// What a reduction gives if it has no terms.
static TypedAttr getEmptyResult(ReduceOp reduction) {
  auto get = [type = reduction.getType()](double real,
                                          int64_t integer) -> TypedAttr {
    if (isa<FloatType>(type))
      return FloatAttr::get(type, real);
    return Builder(type.getContext()).getIntegerAttr(type, integer);
  };
  switch (reduction.getCombiner()) {
  case Combiner::Sum:
  case Combiner::Any:
    return get(0, 0);
  case Combiner::Prod:
  case Combiner::All:
    return get(1, 1);
  case Combiner::Max:
  case Combiner::LogSumExp:
    return get(-INFINITY, INT64_MIN);
  case Combiner::Min:
    return get(INFINITY, INT64_MAX);
  case Combiner::Mean:
  case Combiner::ArgMax:
  case Combiner::ArgMin:
    return get(NAN, -1);
  }
  llvm_unreachable("unknown combiner");
}

ScanFormer::ScanFormer(StatementOp statement, ReduceOp reduction)
    : statement(statement), reduction(reduction) {
  uint64_t bit = 1;
  for (Value index : statement.getBody()->getArguments())
    indices[index] = std::exchange(bit, bit * 2);
  for (Value index : reduction.getBody()->getArguments())
    reduced |= indices[index] = std::exchange(bit, bit * 2);
  statement.getBody()->walk([&](Operation *op) {
    uint64_t bits = 0;
    for (Value operand : op->getOperands())
      bits |= getIndices(operand);
    for (Value result : op->getResults())
      indices[result] = bits;
  });

  auto yield = cast<YieldOp>(reduction.getBody()->back());
  if (yield.getFilter())
    addCondition(yield.getFilter(), /*isNegated=*/false);
  term = yield.getValue();
  // These count or number their terms, so no term is neutral.
  if (!llvm::is_contained({Combiner::Mean, Combiner::ArgMax, Combiner::ArgMin},
                          reduction.getCombiner()))
    for (Value inner = peelMasks(term); inner != term; inner = peelMasks(term))
      term = inner;
}

void ScanFormer::addCondition(Value value, bool isNegated) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::XOrIOp>(op) &&
      matchPattern(op->getOperand(1), m_One()))
    return addCondition(op->getOperand(0), !isNegated);
  if (op && (isNegated ? isa<arith::OrIOp>(op) : isa<arith::AndIOp>(op)) &&
      conditions.size() < kMaxConditions) {
    for (Value operand : op->getOperands())
      addCondition(operand, isNegated);
    return;
  }
  conditions.push_back({value, isNegated});
}

/// The condition under which a number is 1, if it is 0 otherwise.
static std::optional<Condition> matchIndicator(Value number) {
  while (auto convert = number.getDefiningOp<ConvertOp>())
    if (number = convert.getValue(); number.getType().isInteger(1))
      return Condition{number, /*isNegated=*/false};
  if (auto select = number.getDefiningOp<arith::SelectOp>())
    for (unsigned side : {0, 1})
      if (Value one = select.getOperand(1 + side),
          zero = select.getOperand(2 - side);
          (matchPattern(one, m_One()) || matchPattern(one, m_OneFloat())) &&
          (matchPattern(zero, m_Zero()) ||
           matchPattern(zero, m_PosZeroFloat())))
        return Condition{select.getCondition(), /*isNegated=*/side == 1};
  return std::nullopt;
}

/// Takes a mask out of a tree of factors. Gives the rest, or null if there is
/// no mask.
Value ScanFormer::peelFactor(Operation *product, int depth) {
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product) || depth == 0)
    return {};
  for (unsigned side : {0, 1}) {
    Value factor = product->getOperand(side);
    Value other = product->getOperand(1 - side);
    if (std::optional<Condition> mask = matchIndicator(factor)) {
      addCondition(mask->value, mask->isNegated);
      return other;
    }
    if (Value rest = peelFactor(factor.getDefiningOp(), depth - 1)) {
      Operation *copy = OpBuilder(product).clone(*product);
      copy->setOperand(side, rest);
      uint64_t bits = getIndices(rest) | getIndices(other);
      indices[copy->getResult(0)] = bits;
      return copy->getResult(0);
    }
  }
  return {};
}

/// Turns `x if c else identity` and a sum's `x * c` into `x` and a condition.
Value ScanFormer::peelMasks(Value value) {
  constexpr int kDeepestFactor = 4;
  Operation *op = value.getDefiningOp();
  for (unsigned side : {0, 1}) {
    Attribute constant;
    if (isa_and_nonnull<arith::SelectOp>(op) &&
        matchPattern(op->getOperand(2 - side), m_Constant(&constant)) &&
        constant == getEmptyResult(reduction)) {
      addCondition(op->getOperand(0), /*isNegated=*/side == 1);
      return op->getOperand(1 + side);
    }
  }
  Value rest = reduction.getCombiner() == Combiner::Sum
                   ? peelFactor(op, kDeepestFactor)
                   : nullptr;
  return rest ? rest : value;
}

static void scale(LinearForm &form, int64_t factor) {
  for (int64_t &coefficient : llvm::make_second_range(form.terms))
    coefficient *= factor;
  form.constant *= factor;
}

std::optional<Bound> ScanFormer::matchBound(Condition condition) const {
  std::optional<LinearForm> form = LinearForm::match(condition.value);
  if (!form)
    return std::nullopt;
  if (condition.isNegated) {
    scale(*form, -1);
    --form->constant;
  }
  auto isReduced = [&](auto part) { return getIndices(part.first) & reduced; };
  if (llvm::count_if(form->terms, isReduced) != 1)
    return std::nullopt;
  auto [j, slope] = *llvm::find_if(form->terms, isReduced);
  if (!isa<BlockArgument>(j) || std::abs(slope) != 1)
    return std::nullopt;
  form->terms.erase(j);
  scale(*form, -slope);
  return Bound{cast<BlockArgument>(j), /*reverse=*/slope > 0, *form};
}

/// By how much the limit falls short of an index with the range of `j`, if it
/// is such an index plus a constant.
std::optional<int64_t> ScanFormer::getShift(const Bound &bound) const {
  if (bound.limit.terms.size() != 1)
    return std::nullopt;
  auto [n, coefficient] = bound.limit.terms.front();
  if (coefficient != 1 || !isa<BlockArgument>(n) ||
      !isEqualConstantIntOrValue(getIndexSize(n), getIndexSize(bound.j)))
    return std::nullopt;
  return bound.reverse ? bound.limit.constant : -bound.limit.constant;
}

/// Of a statement's indices, the scan keeps those that are not `moving`. It has
/// its own in place of the last that is.
static bool isKept(BlockArgument index, uint64_t moving) {
  return !(moving >> index.getArgNumber() & 1);
}
static bool isScanned(BlockArgument index, uint64_t moving) {
  return moving >> index.getArgNumber() == 1;
}

static void eraseDeadOps(StatementOp statement) {
  IRRewriter rewriter(statement);
  (void)runRegionDCE(rewriter, statement->getRegions());
}

StatementOp ScanFormer::buildScan(const Bound &bound, uint64_t moving,
                                  bool exclusive) {
  SmallVector<Value> own, sizes;
  SmallVector<Attribute> names;
  SmallVector<int64_t> shape;
  for (auto [index, name] :
       llvm::zip(statement.getBody()->getArguments(), statement.getIndices())) {
    if (!isKept(index, moving) && !isScanned(index, moving))
      continue;
    own.push_back(index);
    names.push_back(name);
    sizes.push_back(getIndexSize(isKept(index, moving) ? index : bound.j));
    shape.push_back(
        getConstantIntValue(sizes.back()).value_or(ShapedType::kDynamic));
  }
  ImplicitLocOpBuilder builder(statement.getLoc(), statement);
  auto scan = StatementOp::create(
      builder, RankedTensorType::get(shape, reduction.getType()),
      statement.getNameAttr(), builder.getArrayAttr(names), sizes);
  Block *body = builder.createBlock(&scan.getBodyRegion());
  IRMapping mapping;
  for (Value index : own)
    mapping.map(index, body->addArgument(index.getType(), index.getLoc()));
  // Only the old bound, which is about to die, uses the other moving indices.
  Value n =
      mapping.lookup(statement.getBody()->getArgument(llvm::Log2_64(moving)));
  for (BlockArgument index : statement.getBody()->getArguments())
    if (!isKept(index, moving))
      mapping.map(index, n);
  for (Operation &op : *statement.getBody())
    builder.clone(op, mapping);

  Operation *yield = &getReduction(scan).getBody()->back();
  builder.setInsertionPoint(yield);
  Integer filter(builder, -1, /*width=*/1);
  for (auto [value, isNegated] : conditions)
    filter = filter & (Integer(builder, mapping.lookupOrDefault(value)) ^
                       -int64_t{isNegated});
  CmpIPredicate predicate =
      bound.reverse ? (exclusive ? CmpIPredicate::sgt : CmpIPredicate::sge)
                    : (exclusive ? CmpIPredicate::slt : CmpIPredicate::sle);
  Integer isInPrefix(
      builder,
      arith::CmpIOp::create(builder, predicate, mapping.lookup(bound.j), n));
  yield->setOperands({mapping.lookupOrDefault(term), isInPrefix & filter});
  eraseDeadOps(scan);
  return scan;
}

/// Makes the statement read the scan at its limit.
void ScanFormer::readPrefixes(StatementOp scan, const Bound &bound,
                              uint64_t moving) {
  for (Operation &op :
       llvm::make_early_inc_range(reduction.getBody()->without_terminator()))
    if (!(getIndices(op.getResult(0)) & reduced))
      op.moveBefore(reduction);

  ImplicitLocOpBuilder builder(reduction.getLoc(), reduction);
  Integer limit(builder, bound.limit.constant);
  for (auto [value, coefficient] : bound.limit.terms)
    limit =
        limit +
        Integer(builder, value).max(-LinearForm::kFar).min(LinearForm::kFar) *
            coefficient;
  Integer size(builder, getIndexSize(bound.j));
  Integer n = bound.reverse ? limit.max(0) : limit.min(size - 1);

  SmallVector<Value> subscripts;
  for (BlockArgument index : statement.getBody()->getArguments())
    if (isKept(index, moving) || isScanned(index, moving))
      subscripts.push_back(isKept(index, moving) ? index : Value(n));
  Value prefix =
      LoadOp::create(builder, reduction.getType(), scan, subscripts, true);
  reduction.replaceAllUsesWith(
      arith::SelectOp::create(
          builder, n.compare(CmpIPredicate::ult, size), prefix,
          arith::ConstantOp::create(builder, getEmptyResult(reduction)))
          .getResult());
  eraseDeadOps(statement);
}

bool ScanFormer::run() {
  for (auto [position, condition] : llvm::enumerate(conditions)) {
    std::optional<Bound> bound = matchBound(condition);
    if (!bound)
      continue;
    uint64_t moving =
        getIndices(condition.value) & ~reduced & ~getIndices(term);
    for (auto [other, each] : llvm::enumerate(conditions))
      moving &= other == position ? moving : ~getIndices(each.value);
    double bounds = 1;
    for (BlockArgument index : statement.getBody()->getArguments())
      if (!isKept(index, moving))
        bounds *= getExpectedCount(getIndexSize(index));
    std::optional<int64_t> shift = getShift(*bound);
    bool isDirect = shift == 0 || shift == 1;
    if (!moving || (!isDirect && bounds < kFewestBounds))
      continue;

    conditions.erase(conditions.begin() + position);
    StatementOp scan = buildScan(*bound, moving, /*exclusive=*/shift == 1);
    if (!isDirect) {
      readPrefixes(scan, *bound, moving);
      return true;
    }
    scan.getResult().setType(statement.getType());
    statement.replaceAllUsesWith(scan.getResult());
    statement.erase();
    return true;
  }
  return false;
}

static void formScan(StatementOp statement) {
  ReduceOp reduction = getReduction(statement);
  if (!reduction || statement.getBody()->back().getOperand(0) != reduction ||
      hasOpenSize(statement) || hasOpenSize(reduction) ||
      hasRecurrence(statement) || ScanFormer(statement, reduction).run())
    return;
  StatementOp copy = copyWithMasksInlined(statement);
  if (!copy)
    return;
  statement.replaceAllUsesWith(copy.getResult());
  if (ScanFormer(copy, getReduction(copy)).run())
    return statement.erase();
  copy.replaceAllUsesWith(statement.getResult());
  copy.erase();
}

namespace {
struct FormScans : mlir::kgen::impl::FormScansPassBase<FormScans> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>()) {
      for (StatementOp statement : llvm::to_vector(op.getOps<StatementOp>()))
        formScan(statement);
      for (StatementOp statement : llvm::to_vector(op.getOps<StatementOp>()))
        cutIfFewLines(statement);
    }
  }
};
} // namespace
