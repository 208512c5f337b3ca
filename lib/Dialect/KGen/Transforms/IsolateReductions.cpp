// Gives a reduction a statement of its own where plain loops would repeat it.

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

namespace mlir::kgen {
#define GEN_PASS_DEF_ISOLATEREDUCTIONS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// A reduction is cut into parts if it has more terms and fewer results.
constexpr double longReductionTerms = 1 << 16;
constexpr double fewResults = 1 << 14;

namespace {
/// What a reduction takes from the statement around it.
struct Captures {
  explicit Captures(ReduceOp reduce)
      : statement(reduce->getParentOfType<StatementOp>()) {
    add(reduce);
  }

  /// No statement can be stored over an index of open size, or ahead of the
  /// recurrence that feeds it.
  bool canBeStored() const {
    return !isRecurrent(ops.back()) && llvm::none_of(indices, [](Value index) {
      return isOpenSize(getIndexSize(index));
    });
  }

  StatementOp statement;
  llvm::SetVector<BlockArgument> indices;
  /// Each comes after its operands, and the reduction itself last.
  llvm::SetVector<Operation *> ops;

private:
  void add(Operation *op) {
    if (ops.contains(op) || !statement->isProperAncestor(op))
      return;
    llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    for (Value value : used) {
      if (auto index = dyn_cast<BlockArgument>(value))
        indices.insert(index);
      else
        add(value.getDefiningOp());
    }
    ops.insert(op);
  }
};
} // namespace

/// The indices of the statement and the reductions around `op`, outermost
/// first.
static SmallVector<BlockArgument> getIndicesAround(Operation *op) {
  if (isa<StatementOp>(op))
    return {};
  SmallVector<BlockArgument> indices = getIndicesAround(op->getParentOp());
  llvm::append_range(indices, op->getBlock()->getArguments());
  return indices;
}

static Attribute getIndexName(BlockArgument index) {
  Operation *owner = index.getOwner()->getParentOp();
  ArrayAttr names = isa<ReduceOp>(owner)
                        ? cast<ReduceOp>(owner).getIndices()
                        : cast<StatementOp>(owner).getIndices();
  return names[index.getArgNumber()];
}

static Value createSize(OpBuilder &builder, Location loc, int64_t size) {
  return arith::ConstantIntOp::create(builder, loc, size, 64);
}

/// Replaces `reduce` with a read of a new statement over its free indices.
static void hoist(ReduceOp reduce) {
  // Copying a reduction that this one uses would evaluate it again.
  for (Operation *op : Captures(reduce).ops)
    if (isa<ReduceOp>(op) && op != reduce) {
      hoist(cast<ReduceOp>(op));
      return hoist(reduce);
    }

  Captures captures(reduce);
  SmallVector<BlockArgument> free = getIndicesAround(reduce);
  llvm::erase_if(free, [&](BlockArgument index) {
    return !captures.indices.contains(index);
  });

  OpBuilder builder(captures.statement);
  Location loc = reduce.getLoc();
  SmallVector<int64_t> shape = llvm::map_to_vector(free, getStaticRange);
  SmallVector<Value> sizes = llvm::map_to_vector(
      shape, [&](int64_t size) { return createSize(builder, loc, size); });
  auto statement = StatementOp::create(
      builder, loc, RankedTensorType::get(shape, reduce.getType()),
      stringifyCombiner(reduce.getCombiner()),
      builder.getArrayAttr(llvm::map_to_vector(free, getIndexName)), sizes);

  Block *body = builder.createBlock(&statement.getBodyRegion());
  IRMapping mapping;
  for (BlockArgument index : free)
    mapping.map(index, body->addArgument(index.getType(), loc));
  for (Operation *op : captures.ops)
    builder.clone(*op, mapping);
  YieldOp::create(builder, loc, mapping.lookup(reduce.getResult()), Value());

  builder.setInsertionPoint(reduce);
  reduce.replaceAllUsesWith(LoadOp::create(builder, loc, reduce.getType(),
                                           statement,
                                           llvm::to_vector_of<Value>(free))
                                .getResult());
  reduce.erase();
}

/// Starts a reduction over one index, and moves `builder` into its body.
static ReduceOp startReduction(OpBuilder &builder, ReduceOp like,
                               Combiner combiner, StringRef index,
                               int64_t size) {
  Location loc = like.getLoc();
  auto reduce = ReduceOp::create(builder, loc, like.getType(), combiner,
                                 builder.getStrArrayAttr(index),
                                 createSize(builder, loc, size));
  builder.createBlock(&reduce.getBodyRegion(), {}, builder.getI64Type(), loc);
  return reduce;
}

/// Whether the results of the reduction's parts are enough to give its own.
static bool isSplittable(ReduceOp reduce) {
  if (hasOpenSize(reduce) || !Captures(reduce).canBeStored())
    return false;
  Combiner combiner = reduce.getCombiner();
  if (combiner == Combiner::Mean)
    return !cast<YieldOp>(reduce.getBody()->getTerminator()).getFilter();
  return combiner != Combiner::ArgMax && combiner != Combiner::ArgMin;
}

/// Replaces `reduce` with a reduction over about sqrt(`terms`) hoisted parts.
static void split(ReduceOp reduce, int64_t terms) {
  OpBuilder builder(reduce);
  Location loc = reduce.getLoc();
  bool isMean = reduce.getCombiner() == Combiner::Mean;
  Combiner combiner = isMean ? Combiner::Sum : reduce.getCombiner();
  auto length = static_cast<int64_t>(std::sqrt(terms));
  ReduceOp whole = startReduction(builder, reduce, combiner, "part",
                                  llvm::divideCeilSigned(terms, length));
  ReduceOp part = startReduction(builder, reduce, combiner, "term", length);

  Value start =
      arith::MulIOp::create(builder, loc, whole.getBody()->getArgument(0),
                            createSize(builder, loc, length));
  Value flat = arith::AddIOp::create(builder, loc, start,
                                     part.getBody()->getArgument(0));
  Value exists = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt,
                                       flat, createSize(builder, loc, terms));
  IRMapping mapping;
  mapping.map(reduce.getBody()->getArguments(),
              delinearize(builder, loc, flat, getStaticRanges(reduce)));
  for (Operation &op : reduce.getBody()->without_terminator())
    builder.clone(op, mapping);
  auto yield = cast<YieldOp>(reduce.getBody()->getTerminator());
  if (Value filter = yield.getFilter())
    exists = arith::AndIOp::create(builder, loc, exists,
                                   mapping.lookupOrDefault(filter));
  YieldOp::create(builder, loc, mapping.lookupOrDefault(yield.getValue()),
                  exists);

  builder.setInsertionPointAfter(part);
  YieldOp::create(builder, loc, part, Value());
  builder.setInsertionPointAfter(whole);
  Value result = whole;
  if (isMean) {
    Value count = ConvertOp::create(builder, loc, reduce.getType(),
                                    createSize(builder, loc, terms));
    result = arith::DivFOp::create(builder, loc, result, count);
  }
  reduce.replaceAllUsesWith(result);
  reduce.erase();
  hoist(part);
}

/// Applies `rewrite` to reductions, innermost first, until it declines them
/// all. A rewrite may erase other reductions, so each starts a new walk.
static void rewriteEach(ModuleOp module, function_ref<bool(ReduceOp)> rewrite) {
  auto visit = [&](ReduceOp reduce) {
    return rewrite(reduce) ? WalkResult::interrupt() : WalkResult::advance();
  };
  while (module.walk(visit).wasInterrupted())
    continue;
}

static bool hoistIfRepeated(ReduceOp reduce) {
  Captures captures(reduce);
  if (captures.indices.size() == getIndicesAround(reduce).size() ||
      !captures.canBeStored())
    return false;
  hoist(reduce);
  return true;
}

static bool splitIfLong(ReduceOp reduce) {
  double results = countEvaluations(reduce->getBlock());
  double terms = countEvaluations(reduce.getBody()) / std::max(1.0, results);
  if (terms <= longReductionTerms || terms > 0x1p53 || results >= fewResults ||
      !isSplittable(reduce))
    return false;
  split(reduce, llvm::product_of(getStaticRanges(reduce)));
  return true;
}

namespace {
struct IsolateReductionsPass
    : mlir::kgen::impl::IsolateReductionsBase<IsolateReductionsPass> {
  void runOnOperation() override {
    if (failed(checkRangesAreStatic(getOperation())))
      return signalPassFailure();
    rewriteEach(getOperation(), hoistIfRepeated);
    rewriteEach(getOperation(), splitIfLong);
  }
};
} // namespace
