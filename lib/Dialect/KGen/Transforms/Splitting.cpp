// Splitting is re-indexing: `j` becomes `part * length + j`, and reductions run
// along the new `j` alone. A reduction's merge takes any two states, so the
// same code then joins the parts.

#include "KGen/Dialect/KGen/Transforms/Splitting.h"

#include "Blocking.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Launches.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "ReductionOrder.h"
#include "Reindexer.h"

using namespace mlir;
using namespace mlir::kgen;

static ReductionOrder getOrder(KernelOp kernel) {
  return ReductionOrder(
      llvm::to_vector(llvm::make_pointer_range(kernel.getOps())));
}

SmallVector<Operation *> mlir::kgen::findSplittable(KernelOp kernel,
                                                    StringAttr dim) {
  if (!Reindexer::accepts(kernel))
    return {};
  ReductionOrder order = getOrder(kernel);
  auto along =
      llvm::filter_to_vector(order.getReductions(), [&](Operation *op) {
        return llvm::is_contained(getReducedDims(op), dim);
      });
  return llvm::filter_to_vector(along, [&](Operation *op) {
    return llvm::none_of(
        along, [&](Operation *other) { return order.waitsFor(op, other); });
  });
}

/// The writes along `dim` that wait for no reduction along it. Each part makes
/// its own share of them.
static DenseSet<Operation *> findPartWrites(KernelOp kernel, StringAttr dim) {
  ReductionOrder order = getOrder(kernel);
  Value iota = KernelBuilder(kernel).getIota(dim);
  DenseSet<Operation *> writes;
  for (WriteOp write : kernel.getOps<WriteOp>())
    if (llvm::is_contained(write.getSubscripts(), iota) &&
        order.getCentres(write).empty() &&
        llvm::none_of(order.getReductions(), [&](Operation *op) {
          return llvm::is_contained(getReducedDims(op), dim) &&
                 order.waitsFor(write, op);
        }))
      writes.insert(write);
  return writes;
}

namespace {

class Splitter {
public:
  Splitter(KernelOp kernel, LaunchOp launch, Split split);

  void run(StringRef mergeName);

private:
  OpFoldResult passLength();
  void writeShares(Reindexer &reindexer, Value index);
  LaunchOp buildParts();
  void buildMerge(KernelOp merge, LaunchOp mergeLaunch, ValueRange workspace);

  KernelOp kernel;
  LaunchOp launch;
  Split split;
  ImplicitLocOpBuilder host;
  /// The dimension before it is cut, and the expected length of a part.
  IotaOp whole;
  int64_t length;
};

} // namespace

Splitter::Splitter(KernelOp kernel, LaunchOp launch, Split wanted)
    : kernel(kernel), launch(launch), split(wanted),
      host(launch.getLoc(), launch),
      whole(KernelBuilder(kernel).getIota(split.dim)) {
  int64_t size = std::max<int64_t>(whole.getExpectedSize(), 1);
  length = llvm::divideCeilSigned(size, split.ways * split.multiple) *
           split.multiple;
  if (!whole.getSize())
    split.ways = llvm::divideCeilSigned(size, length);
}

/// Gives a dynamic length as the host's value, which may size later workspace.
OpFoldResult Splitter::passLength() {
  if (!whole.getSize())
    return host.getI64IntegerAttr(length);
  int64_t round = split.ways * split.multiple;
  Integer size(host, getHostSize(host, launch, whole));
  return Value((size + (round - 1)).apply<FloorDivOp>(round) * split.multiple);
}

/// The iotas of a state's dimensions, after `part`.
static SmallVector<Value> getSubscripts(KernelBuilder &builder, IotaOp part,
                                        Value state) {
  SmallVector<Value> subscripts{part};
  for (StringAttr dim : getDims(state))
    subscripts.push_back(builder.getIota(dim));
  return subscripts;
}

/// Rebuilds the writes that stay. A tile that overhangs its part must leave the
/// next part's elements alone.
void Splitter::writeShares(Reindexer &reindexer, Value index) {
  KernelBuilder &builder = reindexer.getBuilder();
  IotaOp inner = builder.getIota(split.dim);
  Value own = builder.apply<arith::SelectOp>(
      {builder.compare(arith::CmpIPredicate::ult, inner,
                       builder.getSize(inner)),
       index, Integer(builder, -1)});
  reindexer.rewriteWrites();
  index.replaceUsesWithIf(own, [](OpOperand &use) {
    return isa<WriteOp>(use.getOwner()) && use.getOperandNumber() > 0;
  });
}

/// Rebuilds the kernel, and gives its new launch, which fills the workspace
/// last.
LaunchOp Splitter::buildParts() {
  SmallVector<Operation *> reductions = findSplittable(kernel, split.dim);
  OpFoldResult extent = passLength();
  if (auto dynamic = dyn_cast<Value>(extent))
    addArgument(kernel, launch, dynamic);
  maskEnds(whole,
           whole.getSize() || length * split.ways != whole.getExpectedSize());

  Reindexer reindexer(kernel);
  KernelBuilder &builder = reindexer.getBuilder();
  Block &body = *kernel.getBody();

  if (isa<Value>(extent))
    extent = Value(body.getArgument(launch.getArguments().size() - 1));
  for (IotaOp iota : reindexer.getOld().getOps<IotaOp>()) {
    if (iota == whole)
      reindexer.reduceAlong(split.dim,
                            builder.addDim(split.dim, extent, length));
    else
      reindexer.keep(iota);
  }
  // Coming last, it is never taken for the dimension that memory runs along.
  IotaOp part =
      builder.addDim("part", builder.getI64IntegerAttr(split.ways), split.ways);
  part->setAttr(kPartAttrName, builder.getUnitAttr());
  IotaOp inner = builder.getIota(split.dim);
  Value stride = builder.getSize(inner);
  reindexer.substitute(
      whole, builder.apply<arith::AddIOp>(
                 {builder.apply<arith::MulIOp>({part, stride}), inner}));

  writeShares(reindexer, reindexer.get(whole));

  SmallVector<Value> filled = launch.getDestinations();
  for (Operation *reduction : reductions) {
    for (Value state : reduction->getResults()) {
      SmallVector<Value> subscripts = getSubscripts(builder, part, state);
      SmallVector<int64_t> shape{split.ways};
      llvm::append_range(shape, cast<ShapedType>(state.getType()).getShape());
      Type element = getElementTypeOrSelf(state);
      filled.push_back(AllocOp::create(
          host, RankedTensorType::get(shape, element),
          llvm::map_to_vector(subscripts, [&](Value iota) {
            return getHostSize(host, launch, iota.getDefiningOp<IotaOp>());
          })));
      WriteOp::create(
          builder, reindexer.get(state),
          body.addArgument(MemRefType::get(shape, element), state.getLoc()),
          subscripts);
    }
  }
  auto parts =
      LaunchOp::create(host, TypeRange(ValueRange(filled)), launch.getKernel(),
                       launch.getArguments(), filled);
  launch.erase();
  eraseUnusedArguments(kernel, parts);
  return parts;
}

/// Reduces the parts' states along `part`, as `reduction` does its terms.
static ValueRange mergeStates(KernelBuilder &builder, Operation *reduction,
                              ValueRange states, Value part) {
  SmallVector<Value> identities = getIdentities(reduction), terms;
  for (auto [state, identity] : llvm::zip(states, identities))
    terms.push_back(builder.mask(state, {}, part, identity));
  auto merge = [&](ImplicitLocOpBuilder &nested, ValueRange a,
                   ValueRange b) -> SmallVector<Value> {
    auto generic = dyn_cast<linalg::GenericOp>(reduction);
    if (!generic && a.front().getType().isInteger())
      return {arith::AddIOp::create(nested, a.front(), b.front())};
    if (!generic)
      return {arith::AddFOp::create(nested, a.front(), b.front())};
    IRMapping outer;
    return copyBody(nested, generic, llvm::to_vector(llvm::concat<Value>(a, b)),
                    outer);
  };
  return builder.reduce(terms, identities, part, merge);
}

/// `exp(rate * (a part's maximum - maximum))`, which is 0 for an empty part.
static Value buildRepair(KernelBuilder &builder, Value maximum,
                         FloatAttr rate) {
  Value maxima = maximum.getDefiningOp()->getOperand(0);
  Value drop =
      CentreOp::create(builder, maxima.getType(), maxima, maximum, rate);
  return builder.apply<math::ExpOp>(builder.apply<arith::MulFOp>(
      {drop, builder.getConstant(getElementTypeOrSelf(drop),
                                 rate.getValueAsDouble())}));
}

/// In a copy of the kernel, replaces each split reduction by its merge.
void Splitter::buildMerge(KernelOp merge, LaunchOp mergeLaunch,
                          ValueRange workspace) {
  SmallVector<Operation *> reductions = findSplittable(merge, split.dim);
  ReductionOrder order = getOrder(merge);
  KernelBuilder builder(merge);
  IotaOp part =
      builder.addDim("part", builder.getI64IntegerAttr(split.ways), split.ways);
  IRMapping merged;
  auto nextTensor = workspace.begin();
  for (Operation *reduction : reductions) {
    builder.setInsertionPoint(reduction);
    builder.setLoc(reduction->getLoc());
    SmallVector<Value> states;
    for (Value state : reduction->getResults())
      states.push_back(
          builder.read(addArgument(merge, mergeLaunch, *nextTensor++),
                       getSubscripts(builder, part, state)));
    for (CentreOp centre : order.getCentres(reduction))
      if (Value maximum = merged.lookupOrNull(centre.getMaximum()))
        states[0] = builder.apply<arith::MulFOp>(
            {states[0], buildRepair(builder, maximum, centre.getRateAttr())});
    merged.map(reduction->getResults(),
               mergeStates(builder, reduction, states, part));
  }
  for (Operation *reduction : reductions)
    for (Value result : reduction->getResults())
      result.replaceAllUsesWith(merged.lookup(result));
  eraseUnusedArguments(merge, mergeLaunch);
}

void Splitter::run(StringRef mergeName) {
  OpBuilder after(kernel.getContext());
  after.setInsertionPointAfter(kernel);
  auto merge = cast<KernelOp>(after.clone(*kernel));
  merge.setSymName(mergeName);

  LaunchOp original = launch;
  DenseSet<Operation *> early = findPartWrites(kernel, split.dim);
  early.insert_range(findPartWrites(merge, split.dim));
  launch = keepWrites(kernel, original,
                      [&](WriteOp write) { return early.contains(write); });
  LaunchOp mergeLaunch = keepWrites(
      merge, original, [&](WriteOp write) { return !early.contains(write); });
  host.setInsertionPoint(launch);
  size_t shares = launch.getNumResults();
  LaunchOp parts = buildParts();
  buildMerge(merge, mergeLaunch, parts.getResults().drop_front(shares));
  replaceLaunch(original, {parts, mergeLaunch});
}

LogicalResult
mlir::kgen::splitKernel(KernelOp kernel, Split split,
                        function_ref<InFlightDiagnostic()> emitError) {
  if (findSplittable(kernel, split.dim).empty())
    return emitError() << "finds no reduction along " << split.dim
                       << " that it can split";
  std::string mergeName = (kernel.getSymName() + "_merge").str();
  if (SymbolTable::lookupSymbolIn(kernel->getParentOp(), mergeName))
    return emitError() << "may split a kernel only once, but '" << mergeName
                       << "' exists";
  FailureOr<LaunchOp> launch = findLaunch(kernel, emitError);
  if (failed(launch))
    return failure();
  Splitter(kernel, *launch, split).run(mergeName);
  return success();
}
