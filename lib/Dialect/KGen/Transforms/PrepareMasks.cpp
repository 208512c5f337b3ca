// A mask that compares data with data, as `segment[i] == segment[j]` does, has
// no corners from which to tell that a tile is dead. But the least and greatest
// value of each chunk of `j` show in which chunks a row may have terms, and the
// first and last of those are bounds like any others.

#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Launches.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "Reindexer.h"
#include "UsedElements.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_PREPAREMASKSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using arith::CmpIPredicate;

/// A reduction with fewer terms ends before two more kernels would.
constexpr double kLeastTerms = 1 << 24;
/// With fewer rows for each key, a look at all the keys costs what it saves.
constexpr double kLeastRows = 16;
constexpr int64_t kShortestChunk = 64, kFewestChunks = 16, kMostChunks = 512;

namespace {

/// `row predicate key`, ties aside. Only `key` varies along the iota.
struct Comparison {
  Value row;
  CmpIPredicate predicate;
  Value key;
  IotaOp along;
};

class MaskBounder {
public:
  MaskBounder(KernelOp kernel, LaunchOp launch)
      : kernel(kernel), launch(launch), builder(kernel) {}

  void run();

private:
  double count(ArrayRef<StringAttr> dims) const;
  double countTerms(Operation *reduction) const {
    return count(builder.unite(reduction->getOperands()));
  }
  void addBounds(Operation *reduction, MaskOp mask);
  bool isTest(Operation *reduction) const;
  SmallVector<Value> buildRun(Value equality, IotaOp along);
  std::optional<Comparison> match(Value condition, StringAttr dim) const;
  Value evaluateAt(Value value, IotaOp iota, IRMapping &values);
  IotaOp addChunks(IotaOp iota, int64_t length);
  Value buildMayHold(Comparison comparison, Value chunk, Value inner,
                     int64_t length);
  SmallVector<Value> buildBounds(Comparison comparison);

  KernelOp kernel;
  LaunchOp launch;
  KernelBuilder builder;
  /// The terms of the largest reduction.
  double terms = 0;
  /// What three earlier kernels find: for each chunk of keys, for each row from
  /// those, and for each row from its terms.
  SmallVector<Value> extremes, ends, tests;
  /// By a condition and a dimension. Reductions that share a loop must share
  /// its bounds.
  DenseMap<std::pair<Value, StringAttr>, SmallVector<Value>> bounds, runs;
};

} // namespace

static bool hasOpenDim(Value value, const KernelBuilder &builder) {
  return llvm::any_of(getDims(value), [&](StringAttr dim) {
    return builder.getIota(dim)->hasAttr(kOpenAttrName);
  });
}

double MaskBounder::count(ArrayRef<StringAttr> dims) const {
  double product = 1;
  for (StringAttr dim : dims)
    product *= static_cast<double>(builder.getIota(dim).getExpectedSize());
  return product;
}

std::optional<Comparison> MaskBounder::match(Value condition,
                                             StringAttr dim) const {
  MappedOp mapped = getMappedOp(condition);
  if (!mapped.is<arith::CmpIOp>() || !isElementwise(condition) ||
      !getElementTypeOrSelf(mapped.operands[0]).isInteger(64))
    return std::nullopt;
  Comparison result{mapped.operands[0],
                    cast<arith::CmpIOp>(mapped.op).getPredicate(),
                    mapped.operands[1], builder.getIota(dim)};
  if (result.predicate != CmpIPredicate::eq && !LinearForm::match(condition))
    return std::nullopt;
  if (hasDim(result.row, dim)) {
    std::swap(result.row, result.key);
    if (result.predicate != CmpIPredicate::eq)
      result.predicate = arith::invertPredicate(result.predicate);
  }

  LinearForm key;
  key.add(result.key, 1);
  bool isData =
      llvm::any_of(llvm::make_first_range(key.terms), [&](Value term) {
        return hasDim(term, dim) && !term.getDefiningOp<IotaOp>();
      });
  if (!isData || hasOpenDim(condition, builder) || hasDim(result.row, dim) ||
      count(dim) < kShortestChunk * kFewestChunks ||
      count(getDims(condition)) < kLeastRows * count(getDims(result.key)))
    return std::nullopt;
  return result;
}

/// Copies what varies along `iota`, for which `values` has a replacement.
Value MaskBounder::evaluateAt(Value value, IotaOp iota, IRMapping &values) {
  if (!hasDim(value, iota.getDim()) || values.contains(value))
    return values.lookupOrDefault(value);
  auto evaluateAll = [&](ValueRange range) {
    return llvm::map_to_vector(
        range, [&](Value each) { return evaluateAt(each, iota, values); });
  };
  if (auto read = value.getDefiningOp<ReadOp>()) {
    values.map(value, builder.read(read.getSource(),
                                   evaluateAll(read.getSubscripts())));
  } else {
    auto generic = value.getDefiningOp<linalg::GenericOp>();
    values.map(value,
               builder.map(evaluateAll(generic.getInputs()),
                           getElementTypeOrSelf(value),
                           [&](ImplicitLocOpBuilder &nested, ValueRange in) {
                             return copyBody(nested, generic, in, values)[0];
                           }));
  }
  return values.lookup(value);
}

IotaOp MaskBounder::addChunks(IotaOp iota, int64_t length) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  Integer size(host, getHostSize(host, launch, iota));
  Value chunks = (size + (length - 1)).apply<FloorDivOp>(length);
  return builder.addDim("chunk",
                        iota.getSize()
                            ? OpFoldResult(addArgument(kernel, launch, chunks))
                            : getAsOpFoldResult(chunks),
                        llvm::divideCeilSigned(iota.getExpectedSize(), length));
}

/// Whether the row is on the right side of some key of the chunk, or ties.
Value MaskBounder::buildMayHold(Comparison comparison, Value chunk, Value inner,
                                int64_t length) {
  Value index = builder.apply<arith::AddIOp>(
      {builder.apply<arith::MulIOp>({chunk, Integer(builder, length)}), inner});
  IRMapping values;
  values.map(comparison.along.getResult(), index);
  Value keys = evaluateAt(comparison.key, comparison.along, values);
  Value isKey = builder.compare(CmpIPredicate::slt, index,
                                builder.getSize(comparison.along));
  auto is = [&](CmpIPredicate a, CmpIPredicate b) {
    return comparison.predicate == a || comparison.predicate == b;
  };

  Value holds = builder.getConstant(builder.getI1Type(), 1);
  auto require = [&](CmpIPredicate predicate, Value extreme) {
    extremes.push_back(extreme);
    holds = builder.apply<arith::AndIOp>(
        {holds, builder.compare(predicate, comparison.row, extreme)});
  };

  if (Value most = Integer(builder, INT64_MAX);
      !is(CmpIPredicate::slt, CmpIPredicate::sle))
    require(CmpIPredicate::sge,
            builder.reduceWith<arith::MinSIOp>(
                builder.mask(keys, isKey, inner, most), most, inner));
  if (Value least = Integer(builder, INT64_MIN);
      !is(CmpIPredicate::sgt, CmpIPredicate::sge))
    require(CmpIPredicate::sle,
            builder.reduceWith<arith::MaxSIOp>(
                builder.mask(keys, isKey, inner, least), least, inner));
  return holds;
}

/// Two linear conditions that the comparison implies.
SmallVector<Value> MaskBounder::buildBounds(Comparison comparison) {
  IotaOp along = comparison.along;
  auto length = static_cast<int64_t>(llvm::PowerOf2Ceil(
      std::max(along.getExpectedSize() / kMostChunks, kShortestChunk)));
  Value inner =
      builder.addDim("within", builder.getI64IntegerAttr(length), length);
  Value chunk = addChunks(along, length);
  Value mayHold = buildMayHold(comparison, chunk, inner, length);

  Value number = builder.convert(chunk, builder.getI32Type());
  Value none = Integer(builder, -1, 32), all = Integer(builder, INT32_MAX, 32);
  Value first = builder.reduceWith<arith::MinSIOp>(
      builder.mask(number, mayHold, chunk, all), all, chunk);
  Value last = builder.reduceWith<arith::MaxSIOp>(
      builder.mask(number, mayHold, chunk, none), none, chunk);
  ends.append({first, last});
  auto locate = [&](Value end, int64_t offset) {
    Value start = builder.apply<arith::MulIOp>(
        {builder.convert(end, builder.getI64Type()), Integer(builder, length)});
    return builder.apply<arith::AddIOp>({start, Integer(builder, offset)});
  };
  return {builder.compare(CmpIPredicate::sge, along, locate(first, 0)),
          builder.compare(CmpIPredicate::slt, along, locate(last, length))};
}

/// Conditions that come to the same as an equality: the row's first and last
/// match, and the equality itself only if others lie between those. For sorted
/// keys none do, and tiles need not read them at all.
SmallVector<Value> MaskBounder::buildRun(Value equality, IotaOp along) {
  SmallVector<Value> matches = bounds.at({equality, along.getDim()});
  matches.push_back(equality);
  Value j = along, zero = Integer(builder, int64_t{0}),
        one = Integer(builder, 1);
  Value far = Integer(builder, LinearForm::kFar), none = Integer(builder, -1);
  Value first = builder.reduceWith<arith::MinSIOp>(
      builder.mask(j, matches, j, far), far, j);
  Value last = builder.reduceWith<arith::MaxSIOp>(
      builder.mask(j, matches, j, none), none, j);
  Value count = builder.reduceWith<arith::AddIOp>(
      builder.mask(one, matches, j, zero), zero, j);
  Value slack = builder.apply<arith::SubIOp>(
      {builder.apply<arith::SubIOp>({last, first}), count});
  tests.append({first, last, slack});
  Value isUnbroken = builder.compare(CmpIPredicate::slt, slack, zero);
  return {builder.compare(CmpIPredicate::sge, j, first),
          builder.compare(CmpIPredicate::sle, j, last),
          builder.apply<arith::OrIOp>({isUnbroken, equality})};
}

void MaskBounder::addBounds(Operation *reduction, MaskOp mask) {
  SmallVector<Value> conditions;
  for (Value condition : mask.getConditions()) {
    SmallVector<Value> replacement{condition};
    for (StringAttr dim : getReducedDims(reduction)) {
      std::optional<Comparison> comparison = match(condition, dim);
      if (!comparison)
        continue;
      std::pair key(condition, dim);
      builder.setInsertionPoint(mask);
      if (!bounds.contains(key))
        bounds[key] = buildBounds(*comparison);
      replacement.append(bounds[key]);
      if (comparison->predicate != CmpIPredicate::eq || isTest(reduction) ||
          count(getDims(condition)) >= terms)
        break;
      if (!runs.contains(key))
        runs[key] = buildRun(condition, comparison->along);
      replacement = runs[key];
      break;
    }
    llvm::append_range(conditions, replacement);
  }
  mask.getConditionsMutable().assign(conditions);
}

/// Whether a row has any term is the same for all heads. Left in the kernel,
/// such a test would keep them in one block.
bool MaskBounder::isTest(Operation *reduction) const {
  auto mask = reduction->getOperand(0).getDefiningOp<MaskOp>();
  return isa_and_nonnull<arith::OrIOp>(getMergeOp(reduction)) && mask &&
         getDims(mask.getValue()).empty() && countTerms(reduction) < terms &&
         llvm::all_of(mask.getConditions(), isElementwise) &&
         !hasOpenDim(reduction->getResult(0), builder);
}

void MaskBounder::run() {
  // Each mask, in order, with a reduction that takes it.
  SmallVector<std::pair<Operation *, MaskOp>> masks;
  for (MaskOp mask : kernel.getOps<MaskOp>()) {
    for (Operation *user : mask->getUsers()) {
      if (getReducedDims(user).empty())
        continue;
      masks.emplace_back(user, mask);
      break;
    }
  }
  for (Operation &op : kernel.getOps())
    if (!getReducedDims(&op).empty())
      terms = std::max(terms, countTerms(&op));
  if (terms < kLeastTerms)
    return;

  for (auto [reduction, mask] : masks) {
    if (isTest(reduction))
      tests.push_back(reduction->getResult(0));
    addBounds(reduction, mask);
  }
  for (auto [values, suffix] :
       {std::pair(&extremes, "_extremes"), std::pair(&ends, "_bounds"),
        std::pair(&tests, "_tests")})
    if (!values->empty())
      computeEarlier(kernel, launch, *values, suffix);
}

static void prepareMasks(KernelOp kernel, LaunchOp launch) {
  SmallVector<Value> used;
  for (Operation &op : kernel.getOps())
    if (op.removeAttr(kUsedAttrName) && !op.use_empty())
      used.push_back(op.getResult(0));
  if (!used.empty())
    std::apply(prepareMasks, computeEarlier(kernel, launch, used, "_used"));
  MaskBounder(kernel, launch).run();
}

namespace {
struct PrepareMasks : mlir::kgen::impl::PrepareMasksPassBase<PrepareMasks> {
  void runOnOperation() override {
    for (KernelOp kernel : llvm::to_vector(getOperation().getOps<KernelOp>())) {
      FailureOr<LaunchOp> launch =
          findLaunch(kernel, [&] { return kernel.emitError(); });
      if (failed(launch))
        return signalPassFailure();
      prepareMasks(kernel, *launch);
    }
  }
};
} // namespace
