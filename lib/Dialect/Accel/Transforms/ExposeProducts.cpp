// Rewrites statements until each contraction is plain to see.

#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Terms.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::kgen::accel {
#define GEN_PASS_DEF_FIXAXESPASS
#define GEN_PASS_DEF_EXPOSEPRODUCTSPASS
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"
} // namespace mlir::kgen::accel

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

/// A longer product is not taken apart further, as every grouping is tried.
constexpr size_t mostFactors = 8;
/// Likewise for a longer chain of additions, each of which copies its sum.
constexpr int mostAdditions = 8;

static bool onlyRearranges(StatementOp statement) {
  return StridedRead::match(
             skipExactConversions(getYield(statement).getValue()))
      .has_value();
}

/// Whether `load` is the only reader of its source, and reads no element twice.
static bool readsOnce(mlir::kgen::LoadOp load) {
  SmallVector<Value> subscripts = load.getSubscripts();
  SmallVector<Value> indices = getIndicesAround(load);
  return load.getSource().hasOneUse() &&
         std::is_permutation(subscripts.begin(), subscripts.end(),
                             indices.begin(), indices.end());
}

/// Whether a statement's elements could be evaluated later, and one by one.
static bool canMove(StatementOp statement) {
  auto findOverwritten = [](mlir::kgen::LoadOp load) {
    bool isOverwritten =
        llvm::any_of(load.getSource().getUsers(), llvm::IsaPred<ScatterOp>);
    return isOverwritten ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !hasRecurrence(statement) &&
         !statement.walk(findOverwritten).wasInterrupted();
}

static void inlineSource(mlir::kgen::LoadOp load) {
  auto source = load.getSource().getDefiningOp<StatementOp>();
  if (!source || !staysInside(load) ||
      !(readsOnce(load) || onlyRearranges(source)) || !canMove(source))
    return;
  OpBuilder builder(load);
  IRMapping mapping;
  mapping.map(source.getBody()->getArguments(), load.getSubscripts());
  for (Operation &op : source.getBody()->without_terminator())
    builder.clone(op, mapping);
  load.replaceAllUsesWith(mapping.lookupOrDefault(getYield(source).getValue()));
  load.erase();
}

namespace {
/// The term of a sum, taken apart.
struct Factors {
  Factors(ReduceOp sum, Value term) : sum(sum) { add(term); }

  ReduceOp sum;
  SmallVector<Value> varying, constant, constantDivisors;
  bool isNegated = false;

private:
  bool varies(Value value) const {
    return llvm::any_of(Slice(value).indices, [&](Value index) {
      return index.getParentBlock()->getParentOp() == sum;
    });
  }

  void add(Value value);

  size_t count = 1;
};
} // namespace

void Factors::add(Value value) {
  Operation *op = skipExactConversions(value).getDefiningOp();
  // Small integers multiply as floats do, since they never wrap.
  bool isProduct = isa_and_present<arith::MulFOp>(op) ||
                   (isa_and_present<arith::MulIOp>(op) &&
                    holdsExactly(sum.getType(), op->getResult(0)));
  if (!varies(value)) {
    constant.push_back(value);
  } else if (isProduct && count++ < mostFactors) {
    add(op->getOperand(0));
    add(op->getOperand(1));
  } else if (isa_and_present<arith::DivFOp>(op) && !varies(op->getOperand(1))) {
    add(op->getOperand(0));
    constantDivisors.push_back(op->getOperand(1));
  } else if (isa_and_present<arith::NegFOp>(op)) {
    isNegated = !isNegated;
    add(op->getOperand(0));
  } else {
    varying.push_back(value);
  }
}

/// Whether it is a sum or a mean of a fixed number of terms, and of some.
static bool isPlainSum(ReduceOp sum) {
  return llvm::is_contained({Combiner::Sum, Combiner::Mean},
                            sum.getCombiner()) &&
         !hasOpenSize(sum) && !getYield(sum).getFilter() &&
         !llvm::is_contained(getStaticRanges(sum), 0);
}

static bool isAddition(Operation *op) {
  return isa_and_present<arith::AddFOp, arith::SubFOp, arith::AddIOp,
                         arith::SubIOp>(op);
}

/// Whether `term` is or adds a product in which a factor serves many results.
static bool addsProduct(ReduceOp sum, Value term, int depth) {
  if (Operation *op = term.getDefiningOp(); isAddition(op))
    return depth < mostAdditions &&
           llvm::any_of(
               op->getOperands(),
               [&](Value operand) {
                 return addsProduct(sum, operand, depth + 1);
               });
  auto getIndices = [](Value factor) {
    return DenseSet<Value>(llvm::from_range, Slice(factor).indices);
  };
  return !llvm::all_equal(
      llvm::map_to_vector(Factors(sum, term).varying, getIndices));
}

/// Turns a sum of `p + q` into a sum of `p` plus one of `q`, and so on.
static Value splitTerms(ReduceOp sum, int depth = 0) {
  Value term = getYield(sum).getValue();
  Operation *addition = term.getDefiningOp();
  if (!isPlainSum(sum) || !isAddition(addition) ||
      !addsProduct(sum, term, depth))
    return sum;
  IRRewriter rewriter(sum);
  IRMapping parts;
  for (Value operand : addition->getOperands()) {
    IRMapping clones;
    auto part = cast<ReduceOp>(rewriter.clone(*sum, clones));
    getYield(part).getValueMutable().assign(clones.lookupOrDefault(operand));
    (void)runRegionDCE(rewriter, part->getRegions());
    parts.map(operand, splitTerms(part, depth + 1));
  }
  Value total = rewriter.clone(*addition, parts)->getResult(0);
  rewriter.replaceOp(sum, total);
  return total;
}

/// Splits factors into the two groups that together have the fewest elements.
static std::array<SmallVector<Value>, 2> group(ArrayRef<Value> factors) {
  auto slices = llvm::to_vector_of<Slice, 0>(factors);
  std::array<SmallVector<Value>, 2> best;
  double fewest = INFINITY;
  for (unsigned choice = 2; choice < 1U << factors.size(); choice += 2) {
    std::array<SmallVector<Value>, 2> groups;
    std::array<SetVector<Value>, 2> indices;
    for (auto [position, factor, slice] : llvm::enumerate(factors, slices)) {
      groups[choice >> position & 1].push_back(factor);
      indices[choice >> position & 1].set_union(slice.indices);
    }
    double elements = 0;
    for (const SetVector<Value> &used : indices)
      // One more for each index, so that those of a single value count too.
      elements += llvm::product_of(llvm::map_range(
          used, [](Value index) { return double(getRange(index)) + 1; }));
    if (elements < fewest)
      std::tie(best, fewest) = std::pair(groups, elements);
  }
  return best;
}

static Value multiply(ImplicitLocOpBuilder &builder, Type type,
                      ArrayRef<Value> factors) {
  Value last = builder.createOrFold<ConvertOp>(type, factors.back());
  if (factors.size() == 1)
    return last;
  Value others = multiply(builder, type, factors.drop_back());
  if (isa<FloatType>(type))
    return arith::MulFOp::create(builder, others, last);
  return arith::MulIOp::create(builder, others, last);
}

static Value moveOut(Value value, ReduceOp sum) {
  for (Operation *op : Slice(value).ops)
    if (op->getParentOp() == sum)
      op->moveBefore(sum);
  return value;
}

static void regroup(ReduceOp sum) {
  if (!isPlainSum(sum))
    return;
  bool isMean = sum.getCombiner() == Combiner::Mean;
  Factors factors(sum, getYield(sum).getValue());
  if (factors.varying.size() < 2)
    return;
  Type type = sum.getType();
  ImplicitLocOpBuilder builder(sum.getLoc(), getYield(sum));
  auto [lhs, rhs] = group(factors.varying);
  getYield(sum).getValueMutable().assign(
      multiply(builder, type,
               {multiply(builder, type, lhs), multiply(builder, type, rhs)}));
  sum.setCombiner(Combiner::Sum);

  auto uses = llvm::to_vector(llvm::make_pointer_range(sum->getUses()));
  builder.setInsertionPointAfter(sum);
  if (isMean)
    factors.constantDivisors.push_back(arith::ConstantIntOp::create(
        builder, llvm::product_of(getStaticRanges(sum)), 64));
  Value result = sum;
  for (Value factor : factors.constant)
    result = multiply(builder, type, {result, moveOut(factor, sum)});
  for (Value divisor : factors.constantDivisors)
    result = arith::DivFOp::create(
        builder, result, multiply(builder, type, moveOut(divisor, sum)));
  if (factors.isNegated)
    result = arith::NegFOp::create(builder, result);
  for (OpOperand *use : uses)
    use->set(result);
}

namespace {
struct FixAxesPass : accel::impl::FixAxesPassBase<FixAxesPass> {
  void runOnOperation() override {
    getOperation().walk([](AxisOp axis) { axis.setDynamic(false); });
  }
};

struct ExposeProductsPass
    : accel::impl::ExposeProductsPassBase<ExposeProductsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkRangesAreStatic(module)))
      return signalPassFailure();
    module.walk(inlineSource);
    module.walk([](ReduceOp sum) { splitTerms(sum); });
    (void)applyPatternsGreedily(module, FrozenRewritePatternSet());
    module.walk(regroup);
    (void)applyPatternsGreedily(module, FrozenRewritePatternSet());
  }
};
} // namespace
