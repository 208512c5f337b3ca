// An operand that uses an output's index only through a quotient is shared by
// neighbouring outputs, which no dimension of the kernel shows. With quotient
// and remainder as dimensions of their own, the sum is a plain product.

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "Reindexer.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_SPLITINDICESPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// The output's index becomes `divisor * quotient + remainder`.
struct Division {
  IotaOp index;
  int64_t divisor;
  /// Whether the remainder is a phase, which picks the weights for a whole
  /// grid of outputs. Otherwise the quotient is a group, which picks inputs.
  bool hasPhases;
  /// For a sum that keeps only every so many values of the index `tap`: the
  /// condition that says so, and what it finds to be a multiple.
  Value condition = {};
  LinearForm multiple = {};
  IotaOp tap = {};
};

class IndexSplitter {
public:
  IndexSplitter(KernelOp kernel, MaskOp terms) : kernel(kernel), terms(terms) {}

  std::optional<Division> match();
  void split(const Division &division);

private:
  bool isSplittable(IotaOp iota);
  std::optional<Division> matchTaps(Value condition);
  std::optional<Division> matchQuotient(Value value);
  SmallVector<ReadOp> findReadsThatUse(IotaOp index,
                                       function_ref<bool(Value)> isHidden);
  void keepRealTaps(const Division &division);
  void substituteTaps(Reindexer &reindexer, const Division &division);
  void maskPadding(Value index);

  KernelOp kernel;
  /// The terms of the kernel's one sum.
  MaskOp terms;
  /// The new dimensions.
  Value quotient, remainder, step;
};

} // namespace

/// The dividend of a `//` or `%` by a constant, and that constant; else 0.
template <typename Op>
static std::pair<Value, int64_t> matchDivision(Value value) {
  MappedOp mapped = getMappedOp(value);
  if (!mapped.is<Op>())
    return {};
  return {mapped.operands[0],
          getConstantIntValue(mapped.operands[1]).value_or(0)};
}

template <typename Op>
static bool divides(Value value, IotaOp index, int64_t divisor) {
  return matchDivision<Op>(value) == std::pair(Value(index), divisor);
}

/// The factor that makes `tap * factor` one less than a multiple of `divisor`.
static std::optional<int64_t> findNegatedInverse(int64_t tap, int64_t divisor) {
  for (int64_t factor : llvm::seq(divisor))
    if ((tap * factor + 1) % divisor == 0)
      return factor;
  return std::nullopt;
}

/// Whether a static index is not summed, and is a subscript of every write, so
/// that positions past its end are not written.
bool IndexSplitter::isSplittable(IotaOp iota) {
  return iota && !iota.getSize() &&
         !llvm::is_contained(terms.getAlong(), iota.getResult()) &&
         llvm::all_of(kernel.getOps<WriteOp>(), [&](WriteOp write) {
           size_t position =
               llvm::find(write.getSubscripts(), iota.getResult()) -
               write.getSubscripts().begin();
           return position < write.getSubscripts().size() &&
                  write.getDestination().getType().getDimSize(position) ==
                      iota.getExpectedSize();
         });
}

/// Matches `(a * index + b * tap + c) % divisor == 0`.
std::optional<Division> IndexSplitter::matchTaps(Value condition) {
  constexpr int64_t kMaxStride = 64;
  MappedOp test = getMappedOp(condition);
  if (!test.is<arith::CmpIOp>() ||
      cast<arith::CmpIOp>(test.op).getPredicate() != arith::CmpIPredicate::eq ||
      !isZeroInteger(test.operands[1]))
    return std::nullopt;
  auto [dividend, divisor] = matchDivision<ModOp>(test.operands[0]);
  if (divisor < 2 || divisor > kMaxStride)
    return std::nullopt;
  Division division{{}, divisor, true, condition};
  division.multiple.add(dividend, 1);
  for (Value term : llvm::make_first_range(division.multiple.terms))
    (llvm::is_contained(terms.getAlong(), term) ? division.tap
                                                : division.index) =
        term.getDefiningOp<IotaOp>();
  if (division.multiple.terms.size() != 2 || !isSplittable(division.index) ||
      !division.tap || division.tap.getSize() ||
      !findNegatedInverse(division.multiple.terms[division.tap], divisor))
    return std::nullopt;
  return division;
}

/// The summed reads that depend on `index` other than through hidden values.
SmallVector<ReadOp>
IndexSplitter::findReadsThatUse(IotaOp index,
                                function_ref<bool(Value)> isHidden) {
  DenseSet<Value> tainted{index};
  SmallVector<ReadOp> reads;
  for (Operation &op : *kernel.getBody()) {
    if (&op == terms)
      break;
    if (llvm::none_of(op.getOperands(),
                      [&](Value each) { return tainted.contains(each); }) ||
        isHidden(op.getResult(0)))
      continue;
    tainted.insert(op.getResult(0));
    if (auto read = dyn_cast<ReadOp>(op);
        read && llvm::any_of(terms.getAlong(), [&](Value iota) {
          return hasDim(read, getDims(iota).front());
        }))
      reads.push_back(read);
  }
  return reads;
}

/// Matches `index // divisor`, if one operand uses the index in no other way,
/// and the other either uses just the remainder or lacks one of its dimensions.
std::optional<Division> IndexSplitter::matchQuotient(Value value) {
  /// Smaller groups are better off with vectors that span several.
  constexpr int64_t kLeastGroup = 4;
  auto [dividend, divisor] = matchDivision<FloorDivOp>(value);
  auto index = divisor > 1 ? dividend.getDefiningOp<IotaOp>() : IotaOp();
  if (!isSplittable(index) || divisor > index.getExpectedSize())
    return std::nullopt;
  SmallVector<ReadOp> all =
      findReadsThatUse(index, [](Value) { return false; });
  SmallVector<ReadOp> fine = findReadsThatUse(index, [&](Value each) {
    return divides<FloorDivOp>(each, index, divisor);
  });
  bool hasPhases = findReadsThatUse(index, [&](Value each) {
                     return divides<FloorDivOp>(each, index, divisor) ||
                            divides<ModOp>(each, index, divisor);
                   }).empty();
  auto isShared = [&](ReadOp read) {
    return llvm::any_of(getDims(read), [&](StringAttr dim) {
      return llvm::none_of(fine,
                           [&](ReadOp other) { return hasDim(other, dim); });
    });
  };
  if (fine.empty() || fine.size() == all.size() ||
      (!hasPhases && (divisor < kLeastGroup || llvm::none_of(all, isShared))))
    return std::nullopt;
  return Division{index, divisor, hasPhases};
}

std::optional<Division> IndexSplitter::match() {
  for (Value condition : terms.getConditions())
    if (std::optional<Division> division = matchTaps(condition))
      return division;
  for (linalg::GenericOp op : kernel.getOps<linalg::GenericOp>())
    if (std::optional<Division> division = matchQuotient(op.getResult(0)))
      return division;
  return std::nullopt;
}

static bool hasUnevenPhases(Division division) {
  return division.tap && division.tap.getExpectedSize() % division.divisor != 0;
}

/// The condition will always hold, but some phases may have fewer taps.
void IndexSplitter::keepRealTaps(const Division &division) {
  auto conditions = llvm::to_vector(terms.getConditions());
  llvm::erase(conditions, division.condition);
  if (hasUnevenPhases(division)) {
    KernelBuilder builder(kernel);
    builder.setInsertionPoint(terms);
    conditions.push_back(builder.compare(arith::CmpIPredicate::slt,
                                         Value(IotaOp(division.tap)),
                                         builder.getSize(division.tap)));
  }
  terms.getConditionsMutable().assign(conditions);
}

/// The tap becomes `divisor * step + first`, where `first` is the least that
/// meets the condition in this phase. Dividing the multiple is then linear.
void IndexSplitter::substituteTaps(Reindexer &reindexer,
                                   const Division &division) {
  KernelBuilder &builder = reindexer.getBuilder();
  IotaOp index = division.index, tap = division.tap;
  int64_t divisor = division.divisor,
          indexWeight = division.multiple.terms.lookup(index),
          tapWeight = division.multiple.terms.lookup(tap);
  int64_t factor = *findNegatedInverse(tapWeight, divisor);
  Value first = applyConstant<ModOp>(
      builder,
      buildIndex(builder, {{remainder, indexWeight * factor}},
                 division.multiple.constant * factor),
      divisor);
  reindexer.substitute(tap, buildIndex(builder, {{step, divisor}, {first, 1}}));
  reindexer.reduceAlong(tap.getDim(), step);

  for (linalg::GenericOp op : reindexer.getOld().getOps<linalg::GenericOp>()) {
    auto [dividend, own] = matchDivision<FloorDivOp>(op.getResult(0));
    LinearForm form;
    if (own == divisor)
      form.add(dividend, 1);
    if (form.terms.size() != 2 || form.terms.lookup(index) != indexWeight ||
        form.terms.lookup(tap) != tapWeight)
      continue;
    Value shift = applyConstant<FloorDivOp>(
        builder,
        buildIndex(builder, {{remainder, indexWeight}, {first, tapWeight}},
                   form.constant),
        divisor);
    reindexer.substitute(
        op.getResult(0),
        buildIndex(builder,
                   {{quotient, indexWeight}, {step, tapWeight}, {shift, 1}}));
  }
}

/// A padded remainder would write over the next quotient's results. But it is
/// no padding of the sum, though the taps now vary with it.
void IndexSplitter::maskPadding(Value index) {
  for (MaskOp mask : kernel.getOps<MaskOp>()) {
    auto along = llvm::to_vector(mask.getAlong());
    llvm::erase(along, remainder);
    mask.getAlongMutable().assign(along);
  }
  KernelBuilder builder(kernel);
  builder.setInsertionPointAfterValue(index);
  Value masked = builder.mask(index, {}, remainder,
                              arith::ConstantIntOp::create(builder, -1, 64));
  for (WriteOp write : kernel.getOps<WriteOp>())
    for (OpOperand &subscript : write.getSubscriptsMutable())
      if (subscript.get() == index)
        subscript.set(masked);
}

void IndexSplitter::split(const Division &division) {
  if (division.tap)
    keepRealTaps(division);
  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  IotaOp index = division.index;
  int64_t divisor = division.divisor;
  auto addDim = [&](IotaOp old, StringRef suffix, bool isQuotient) -> Value {
    int64_t size = isQuotient
                       ? llvm::divideCeilSigned(old.getExpectedSize(), divisor)
                       : divisor;
    return builder.addDim((old.getDim().getValue() + suffix).str(),
                          builder.getI64IntegerAttr(size), size);
  };
  // Last, a group or a phase is never taken for the dimension that memory runs
  // along. But phases of uneven cost go first, so that all blocks get each.
  if (hasUnevenPhases(division))
    remainder = addDim(index, "_phase", false);
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>()) {
    if (iota == index)
      (division.hasPhases ? quotient : remainder) =
          addDim(iota, "", division.hasPhases);
    else if (iota == division.tap)
      step = addDim(iota, "", true);
    else
      reindexer.keep(iota);
  }
  if (!remainder)
    remainder = addDim(index, "_phase", false);
  if (!quotient)
    quotient = addDim(index, "_group", true);

  Value whole = buildIndex(builder, {{quotient, divisor}, {remainder, 1}});
  reindexer.substitute(index, whole);
  for (linalg::GenericOp op : reindexer.getOld().getOps<linalg::GenericOp>()) {
    if (divides<FloorDivOp>(op.getResult(0), index, divisor))
      reindexer.substitute(op.getResult(0), quotient);
    if (divides<ModOp>(op.getResult(0), index, divisor))
      reindexer.substitute(op.getResult(0), remainder);
  }
  if (division.tap)
    substituteTaps(reindexer, division);
  reindexer.rewriteWrites();
  maskPadding(whole);
  eraseDeadOps(kernel);
}

/// The terms of the kernel's reduction, if it has just one, and that is a sum.
static MaskOp findOnlySum(KernelOp kernel) {
  SmallVector<Operation *> reductions;
  for (Operation &op : kernel.getOps())
    if (!getReducedDims(&op).empty())
      reductions.push_back(&op);
  if (reductions.size() != 1 || !Reindexer::accepts(kernel) ||
      !isa_and_nonnull<arith::AddFOp, arith::AddIOp>(getMergeOp(reductions[0])))
    return {};
  return reductions[0]->getOperand(0).getDefiningOp<MaskOp>();
}

namespace {
struct SplitIndices : mlir::kgen::impl::SplitIndicesPassBase<SplitIndices> {
  void runOnOperation() override {
    // A split index is no longer a write's subscript, so this ends.
    while (MaskOp terms = findOnlySum(getOperation())) {
      IndexSplitter splitter(getOperation(), terms);
      std::optional<Division> division = splitter.match();
      if (!division)
        return;
      splitter.split(*division);
    }
  }
};
} // namespace
