// A sum of terms `exp(s - m) * rest`, where m is the maximum of s, need not
// wait for m: against any other offset the terms differ by one common factor,
// which can be put right later. That is all there is to online softmax.

#include "Algebra.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "OnlineVariance.h"
#include "Reindexer.h"
#include "llvm/ADT/SetOperations.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_REWRITEONLINEPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// A row up to this long stays on chip, where passes over it are free.
constexpr int64_t kLongestResidentRow = 1 << 18;

/// Up to this, an error of 2e-7 in a score stays far inside float32's
/// tolerance.
constexpr double kMostRelaxedRate = 64;

/// A sum, taken apart.
struct Sum {
  Operation *op;
  MaskOp mask;
  /// The factor `exp(rate * (s - m))`.
  Value exponential = {};
  double rate = 1;
  /// What it subtracts in place of m, if that is no logsumexp either.
  Value offset = {};
  /// The other factors: those that do not depend on m, and those that do but
  /// are the same for every term.
  SmallVector<Factor> independent = {};
  SmallVector<Factor> common = {};
  /// The filter, and then the conditions without which a factor is zero.
  SmallVector<Value> conditions = {};
};

class OnlineRewriter {
public:
  OnlineRewriter(KernelBuilder &builder, Operation *maximum, MaskOp scores)
      : builder(builder), maximum(maximum->getResult(0)), scores(scores),
        type(scores.getFill().getType()) {}

  void run();

private:
  std::optional<Sum> matchSum(Operation *op);
  bool matchExponential(Value factor, Sum &sum);
  bool matchScores(Value value, const Sum &sum);
  bool matchLogSumExp(Value offset, Sum &sum);
  bool matchOffset(Value offset, Sum &sum);
  bool isProfitable(const Sum &sum);

  Value exposeConditions(Value value, SmallVectorImpl<Value> &conditions);
  Value buildCentred(double rate);
  Value buildCommonFactor(const Sum &sum);
  void rewrite(const Sum &sum);

  KernelBuilder &builder;
  Value maximum;
  MaskOp scores;
  Type type;
  DenseSet<Value> dependent;
  /// The scores and their maximum, before a constant `scale`.
  Value bareScores, bareMaximum;
  double scale = 1;
};

} // namespace

/// Splits `x * c` or `x / c`, for a finite constant c > 0, into x and a factor.
static std::optional<std::pair<Value, double>> matchScaling(Value value) {
  MappedOp mapped = getMappedOp(value);
  if (!mapped.is<arith::MulFOp, arith::DivFOp>())
    return std::nullopt;
  if (mapped.is<arith::MulFOp>() && getFloatConstant(mapped.operands[0]))
    std::swap(mapped.operands[0], mapped.operands[1]);
  // Within these bounds, a few scales together neither overflow nor vanish.
  std::optional<double> constant = getFloatConstant(mapped.operands[1]);
  if (!(constant >= 0x1p-20 && constant <= 0x1p20))
    return std::nullopt;
  return std::pair(mapped.operands[0],
                   mapped.is<arith::MulFOp>() ? *constant : 1 / *constant);
}

static Value stripScalings(Value value, double &factor) {
  for (auto scaling = matchScaling(value);
       scaling && std::abs(std::log2(factor)) < 40;
       scaling = matchScaling(value)) {
    value = scaling->first;
    factor *= scaling->second;
  }
  return value;
}

/// Repeats on `replacement` the scalings that lead from `bare` to `value`. One
/// factor for them all would round otherwise, and no score might then equal the
/// maximum.
static Value repeatScalings(KernelBuilder &builder, Value value, Value bare,
                            Value replacement) {
  if (value == bare)
    return replacement;
  Value inner = matchScaling(value)->first;
  MappedOp mapped = getMappedOp(value);
  Value constant = mapped.operands[mapped.operands[0] == inner];
  inner = repeatScalings(builder, inner, bare, replacement);
  return mapped.is<arith::MulFOp>()
             ? builder.apply<arith::MulFOp>({inner, constant})
             : builder.apply<arith::DivFOp>({inner, constant});
}

/// Strips `x if c else otherwise`, as often as it occurs, and collects each c.
static Value stripSelects(Value value, double otherwise,
                          SmallVectorImpl<Value> &conditions) {
  for (MappedOp select = getMappedOp(value);
       select.is<arith::SelectOp>() &&
       getFloatConstant(select.operands[2]) == otherwise;
       select = getMappedOp(value)) {
    splitConjunction(select.operands[0], conditions);
    value = select.operands[1];
  }
  return value;
}

/// Whether `value` equals the maximum's masked scores on every term of the sum.
bool OnlineRewriter::matchScores(Value value, const Sum &sum) {
  SmallVector<Value> own;
  if (stripSelects(value, -INFINITY, own) != scores.getValue())
    return false;
  DenseSet<Value> theirs(llvm::from_range, scores.getConditions());
  DenseSet<Value> known(llvm::from_range, own);
  if (!llvm::set_is_subset(known, theirs))
    return false;
  known.insert_range(sum.conditions);
  return llvm::set_is_subset(theirs, known);
}

/// Such a sum is never negative, so dividing by it loses no NaN of its
/// logarithm.
static bool isSumOfExponentials(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_nonnull<arith::AddFOp>(getMergeOp(op)))
    return false;
  Value terms = op->getOperand(0);
  if (auto mask = terms.getDefiningOp<MaskOp>())
    terms = mask.getValue();
  return getMappedOp(terms).is<math::ExpOp>();
}

/// Matches `m + log(total)`, which divides by the total.
bool OnlineRewriter::matchLogSumExp(Value offset, Sum &sum) {
  MappedOp mapped = getMappedOp(offset);
  // The reduction `logsumexp` gives an infinite maximum as it is. The sum is
  // then NaN either way.
  if (mapped.is<arith::SelectOp>() && mapped.operands[1] == maximum) {
    MappedOp test = getMappedOp(mapped.operands[0]);
    if (test.is<arith::CmpFOp>() && test.operands[0] == maximum &&
        cast<arith::CmpFOp>(test.op).getPredicate() ==
            arith::CmpFPredicate::OEQ &&
        getFloatConstant(test.operands[1]) == INFINITY)
      mapped = getMappedOp(mapped.operands[2]);
  }
  if (!mapped.is<arith::AddFOp>() || sum.rate != 1 ||
      !llvm::is_contained(mapped.operands, maximum))
    return false;
  MappedOp logarithm =
      getMappedOp(mapped.operands[mapped.operands[0] == maximum]);
  if (!logarithm.is<math::LogOp>() ||
      !isSumOfExponentials(logarithm.operands[0]) ||
      variesAlong(offset, scores.getAlong()))
    return false;
  sum.common.push_back({logarithm.operands[0], /*isDivisor=*/true});
  return true;
}

/// Any other offset z that follows m, such as `max(m, sink)`, leaves a factor
/// `exp(m - z)`. That is one of the exponentials as written, and so overflows
/// no sooner, if the sum has all of the maximum's terms.
bool OnlineRewriter::matchOffset(Value offset, Sum &sum) {
  if (offset == maximum || matchLogSumExp(offset, sum))
    return true;
  sum.offset = offset;
  return dependent.contains(offset) &&
         llvm::equal(getDims(offset), getDims(maximum));
}

bool OnlineRewriter::matchExponential(Value factor, Sum &sum) {
  MappedOp power = getMappedOp(factor);
  if (sum.exponential || !power.is<math::ExpOp, math::Exp2Op>())
    return false;
  sum.exponential = factor;
  sum.rate = power.is<math::ExpOp>() ? 1 : llvm::numbers::ln2;
  MappedOp difference = getMappedOp(stripScalings(power.operands[0], sum.rate));
  return difference.is<arith::SubFOp>() &&
         matchScores(difference.operands[0], sum) &&
         matchOffset(difference.operands[1], sum);
}

std::optional<Sum> OnlineRewriter::matchSum(Operation *op) {
  if (!isa_and_nonnull<arith::AddFOp>(getMergeOp(op)))
    return std::nullopt;
  Sum sum{op, op->getOperand(0).getDefiningOp<MaskOp>()};
  if (!sum.mask || !llvm::equal(sum.mask.getAlong(), scores.getAlong()))
    return std::nullopt;
  sum.conditions = sum.mask.getConditions();

  SmallVector<Factor> factors;
  collectFactors(sum.mask.getValue(), scores.getAlong(), factors);
  for (size_t next = 0; next < factors.size(); ++next) {
    Factor factor = factors[next];
    if (!dependent.contains(factor.value))
      sum.independent.push_back(factor);
    else if (!variesAlong(factor.value, scores.getAlong()))
      sum.common.push_back(factor);
    else if (factor.isDivisor)
      return std::nullopt;
    else if (Value inner = stripSelects(factor.value, 0, sum.conditions);
             inner != factor.value)
      collectFactors(inner, scores.getAlong(), factors);
    else if (!matchExponential(factor.value, sum))
      return std::nullopt;
  }
  if (!sum.exponential || llvm::any_of(sum.conditions, [&](Value each) {
        return dependent.contains(each) ||
               (sum.offset &&
                !llvm::is_contained(scores.getConditions(), each));
      }))
    return std::nullopt;
  return sum;
}

/// A softmax that is stored needs its exponentials against the final maximum,
/// so where the row stays on chip, the online ones would be extra.
bool OnlineRewriter::isProfitable(const Sum &sum) {
  double length = 1;
  for (Value iota : scores.getAlong())
    length *=
        static_cast<double>(iota.getDefiningOp<IotaOp>().getExpectedSize());
  SetVector<Operation *> users(llvm::from_range, sum.exponential.getUsers());
  for (size_t next = 0; next < users.size(); ++next) {
    if (isa<WriteOp>(users[next]))
      return length > kLongestResidentRow;
    if (getReducedDims(users[next]).empty())
      users.insert_range(users[next]->getUsers());
  }
  return true;
}

/// Takes the conditions under which a score is not minus infinity out of it, so
/// that they can rule out tiles.
Value OnlineRewriter::exposeConditions(Value value,
                                       SmallVectorImpl<Value> &conditions) {
  value = stripSelects(value, -INFINITY, conditions);
  MappedOp mapped = getMappedOp(value);
  if (mapped.is<arith::SelectOp>() &&
      getFloatConstant(mapped.operands[1]) == -INFINITY) {
    splitNegation(builder, mapped.operands[0], conditions);
    return exposeConditions(mapped.operands[2], conditions);
  }
  if (auto scaling = matchScaling(value)) {
    Value inner = exposeConditions(scaling->first, conditions);
    return inner == scaling->first
               ? value
               : repeatScalings(builder, value, scaling->first, inner);
  }
  if (!mapped.is<arith::AddFOp>())
    return value;
  // An additive mask: `x + (0 if c else -inf)`.
  for (int side : {0, 1})
    if (getMappedOp(mapped.operands[side]).is<arith::SelectOp>())
      if (Value inner = exposeConditions(mapped.operands[side], conditions);
          inner != mapped.operands[side])
        return exposeConditions(getFloatConstant(inner) == 0
                                    ? mapped.operands[1 - side]
                                    : builder.apply<arith::AddFOp>(
                                          {mapped.operands[1 - side], inner}),
                                conditions);
  return value;
}

/// `rate * (s - m)`, against the maximum so far.
Value OnlineRewriter::buildCentred(double rate) {
  rate *= scale;
  Value centred = CentreOp::create(builder, bareScores.getType(), bareScores,
                                   bareMaximum, builder.getF64FloatAttr(rate));
  return rate == 1 ? centred
                   : builder.apply<arith::MulFOp>(
                         {centred, builder.getConstant(type, rate)});
}

/// As written, a maximum of minus infinity makes each term NaN, and a sum with
/// no terms is 0 whatever their factors would be.
Value OnlineRewriter::buildCommonFactor(const Sum &sum) {
  ValueRange along = scores.getAlong();
  MaskOp mask = sum.mask;
  Value factor = multiply(builder, sum.common, type);
  if (sum.offset) {
    Value gap = builder.apply<arith::MulFOp>(
        {builder.apply<arith::SubFOp>({maximum, sum.offset}),
         builder.getConstant(type, sum.rate)});
    factor =
        builder.apply<arith::MulFOp>({factor, builder.apply<math::ExpOp>(gap)});
  } else {
    Value isUndefined = builder.apply<arith::AndIOp>(
        {builder.compare(arith::CmpFPredicate::OEQ, bareMaximum,
                         scores.getFill()),
         buildHoldsSomewhere(builder, sum.conditions, along)});
    factor = builder.apply<arith::SelectOp>(
        {isUndefined, builder.getConstant(type, NAN), factor});
  }
  if (sum.common.empty() && !sum.offset)
    return factor;
  return builder.apply<arith::SelectOp>(
      {buildHoldsSomewhere(builder, mask.getConditions(), along), factor,
       mask.getFill()});
}

void OnlineRewriter::rewrite(const Sum &sum) {
  builder.setInsertionPoint(sum.op);
  builder.setLoc(sum.op->getLoc());
  ValueRange along = scores.getAlong();
  MaskOp mask = sum.mask;
  Value zero = mask.getFill();
  SmallVector<Factor> factors{
      {builder.apply<math::ExpOp>(buildCentred(sum.rate))}};
  llvm::append_range(factors, sum.independent);
  Value terms = multiply(builder, factors, type);
  // On its own, the exponential is zero wherever the scores are masked.
  if (factors.size() > 1 || llvm::any_of(sum.conditions, [&](Value each) {
        return !llvm::is_contained(scores.getConditions(), each);
      }))
    terms = builder.mask(terms, sum.conditions, along, zero);
  Value total = builder.reduceWith<arith::AddFOp>(terms, zero, along);

  sum.op->getResult(0).replaceAllUsesWith(
      builder.apply<arith::MulFOp>({total, buildCommonFactor(sum)}));
}

void OnlineRewriter::run() {
  SmallVector<Operation *> later;
  dependent.insert(maximum);
  for (Operation *op = maximum.getDefiningOp()->getNextNode(); op;
       op = op->getNextNode()) {
    if (llvm::none_of(op->getOperands(),
                      [&](Value each) { return dependent.contains(each); }))
      continue;
    dependent.insert_range(op->getResults());
    later.push_back(op);
  }
  auto isRewritable = [&](Operation *op) {
    std::optional<Sum> sum = matchSum(op);
    return sum && isProfitable(*sum);
  };
  SmallVector<Operation *> sums = llvm::filter_to_vector(later, isRewritable);
  if (sums.empty())
    return;

  builder.setInsertionPoint(maximum.getDefiningOp());
  builder.setLoc(maximum.getLoc());
  SmallVector<Value> conditions = scores.getConditions();
  Value exposed = exposeConditions(scores.getValue(), conditions);
  Value bare = stripScalings(exposed, scale);
  bareScores =
      builder.mask(bare, conditions, scores.getAlong(), scores.getFill());
  bareMaximum = builder.reduceWith<arith::MaximumFOp>(
      bareScores, scores.getFill(), scores.getAlong());
  Value scaled = repeatScalings(builder, exposed, bare, bareMaximum);

  // Last first, since a later sum may divide by an earlier one's result.
  for (Operation *op : llvm::reverse(sums))
    rewrite(*matchSum(op));
  for (Operation *op : later) {
    auto centre = dyn_cast<CentreOp>(op);
    if (!centre || centre.getMaximum() != maximum)
      continue;
    builder.setInsertionPoint(centre);
    centre.replaceAllUsesWith(buildCentred(centre.getRate().convertToDouble()));
  }
  maximum.replaceAllUsesWith(scaled);
}

/// Scores that reach nothing but an exponential need only be right to an
/// absolute error, so a soft cap on them can take the short way to its tanh.
static void relaxSoftCap(CentreOp centre) {
  auto scores = centre.getScores().getDefiningOp<MaskOp>();
  if (!scores || !scores.getValue().hasOneUse() ||
      centre.getRate().convertToDouble() > kMostRelaxedRate)
    return;
  auto tanh = dyn_cast_or_null<math::TanhOp>(getMappedOp(scores.getValue()).op);
  if (tanh && llvm::all_of(centre.getMaximum().getUsers(), [](Operation *user) {
        return isa<CentreOp>(user) ||
               (user->getNumResults() == 1 &&
                getMappedOp(user->getResult(0)).is<arith::CmpFOp>());
      }))
    tanh.setFastmath(arith::FastMathFlags::afn);
}

namespace {
struct RewriteOnline : mlir::kgen::impl::RewriteOnlinePassBase<RewriteOnline> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    KernelBuilder builder(kernel);
    for (Operation *op :
         llvm::to_vector_of<Operation *>(kernel.getOps<linalg::GenericOp>()))
      if (!isa_and_nonnull<arith::MaximumFOp>(getMergeOp(op)))
        rewriteVariance(builder, op);
      else if (auto scores = op->getOperand(0).getDefiningOp<MaskOp>())
        OnlineRewriter(builder, op, scores).run();
    eraseDeadOps(kernel);
    llvm::for_each(kernel.getOps<CentreOp>(), relaxSoftCap);
  }
};
} // namespace
