// Reads and writes cannot fault, indices are operands, and masks make padding
// neutral. So the tile of any op is the same op on smaller tensors, and all
// that is left to decide is where it goes: in the innermost loop over one of
// its dimensions. Reductions open the loops, and share them where they can.
// Writes open the remaining loops, the innermost of which carries any scans.

#include "KGen/Dialect/KGen/Transforms/Tiling.h"

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/KGen/Utils/Integer.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "ReductionOrder.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// The body of a work item or of a loop.
struct Scope {
  Scope(Scope *parent, Operation *end) : parent(parent), end(end) {}

  Scope *parent;
  /// New ops go before this: the loop under construction, or the terminator.
  Operation *end;
  /// Where the current tile starts, for the dimensions that this scope walks.
  DenseMap<StringAttr, Value> origins;
  /// The tiles of the kernel's values.
  IRMapping tiles;
  /// The value so far of each maximum that this loop computes.
  IRMapping running;
};

class Tiler {
public:
  Tiler(KernelOp kernel, const TileSizes &sizes, const TileSizes &alignments,
        ArrayRef<Operation *> ops)
      : kernel(kernel), sizes(sizes), alignments(alignments), order(ops),
        whole(kernel), scans(kernel.getOps<ScanOp>()) {}

  void run(ArrayRef<StringAttr> serial);

private:
  using BodyFn = function_ref<SmallVector<Value>(Scope &, ValueRange)>;

  bool fitsOneTile(StringAttr dim) const {
    IotaOp iota = whole.getIota(dim);
    return !iota.getSize() &&
           iota.getExpectedSize() + getLongestLead(dim) <= sizes.at(dim);
  }
  int64_t getLongestLead(StringAttr dim) const {
    return std::max<int64_t>(alignments.lookup(dim) - 1, 0);
  }
  void findLeads(ArrayRef<StringAttr> grid, Scope &item);
  Value buildOrigin(StringAttr dim, Scope &scope);
  Type getTileType(Type type) const;
  Scope *findHome(Value value, Scope &scope) const;

  Value getTile(Value value, Scope &scope);
  Operation *cloneForTile(Operation *op, ValueRange operands, Scope &scope);
  Value testPadding(IotaOp iota, Scope &scope);
  Value testLead(IotaOp iota, Scope &scope);
  Value tileMask(MaskOp mask, Scope &scope);
  Value tileCentre(CentreOp centre, Scope &scope);

  SmallVector<Value> buildLoops(ArrayRef<StringAttr> dims, ValueRange inits,
                                Scope &scope, BodyFn body);
  SmallVector<Operation *> findLoopMates(Operation *reduction, Scope &scope);
  void tileReductions(ArrayRef<Operation *> group, Scope &scope,
                      ArrayRef<WriteOp> writes = {});
  SmallVector<Value> buildStep(ArrayRef<Operation *> group, ValueRange states,
                               Scope &scope);
  void permitSkipping(ArrayRef<Operation *> group, Scope &scope);
  bool tryCarryReductions(ArrayRef<StringAttr> loops, ArrayRef<WriteOp> writes,
                          Scope &item);

  bool isScanned(StringAttr dim) const {
    return !scans.empty() && ScanOp(scans.front()).getDimAttr() == dim;
  }
  void tileWrites(ArrayRef<WriteOp> writes, Scope &scope);
  void carryScans(ArrayRef<WriteOp> writes, Scope &scope);

  KernelOp kernel;
  const TileSizes &sizes;
  const TileSizes &alignments;
  /// How far ahead of position 0 the item's tiles start, where they are
  /// aligned.
  DenseMap<StringAttr, Value> leads;
  ReductionOrder order;
  /// Knows the untiled dimensions.
  KernelBuilder whole;
  SmallVector<ScanOp> scans;
  /// The reductions whose loops are being built.
  SmallVector<Operation *> open;
};

} // namespace

Type Tiler::getTileType(Type type) const {
  auto shape = llvm::map_to_vector(
      getDims(type), [&](StringAttr dim) { return sizes.at(dim); });
  return cast<RankedTensorType>(type).clone(shape);
}

/// The innermost scope that walks a dimension of `value`, or the work item.
/// Null if `value` has a dimension that no scope walks.
Scope *Tiler::findHome(Value value, Scope &scope) const {
  Dims unbound(getDims(value));
  Scope *home = nullptr;
  for (Scope *each = &scope; each; each = each->parent) {
    size_t before = unbound.size();
    llvm::erase_if(unbound,
                   [&](StringAttr dim) { return each->origins.contains(dim); });
    if (!home && (unbound.size() < before || !each->parent))
      home = each;
  }
  return unbound.empty() ? home : nullptr;
}

void Tiler::findLeads(ArrayRef<StringAttr> grid, Scope &item) {
  KernelBuilder builder(kernel, sizes, item.end);
  for (IotaOp aligned : kernel.getOps<IotaOp>()) {
    StringAttr dim = aligned.getDim();
    if (!alignments.contains(dim))
      continue;
    Integer row(builder, 0);
    for (StringAttr outer : grid)
      if (outer != dim)
        row = row * builder.getSize(whole.getIota(outer)) + item.origins[outer];
    leads[dim] = row * builder.getSize(aligned) % alignments.at(dim);
  }
}

Value Tiler::buildOrigin(StringAttr dim, Scope &scope) {
  KernelBuilder builder(kernel, sizes, scope.end);
  Integer origin(builder, scope.origins[dim]);
  return leads.contains(dim) ? origin - leads[dim] : origin;
}

Operation *Tiler::cloneForTile(Operation *op, ValueRange operands,
                               Scope &scope) {
  Operation *clone = OpBuilder(scope.end).clone(*op);
  clone->setOperands(operands);
  for (Value result : clone->getResults())
    result.setType(getTileType(result.getType()));
  return clone;
}

Value Tiler::getTile(Value value, Scope &from) {
  if (!isa<RankedTensorType>(value.getType()))
    return value;
  Scope &scope = *findHome(value, from);
  if (Value tile = scope.tiles.lookupOrNull(value))
    return tile;

  Operation *op = value.getDefiningOp();
  if (!getReducedDims(op).empty()) {
    tileReductions(findLoopMates(op, scope), scope);
  } else if (auto iota = dyn_cast<IotaOp>(op)) {
    OpBuilder builder(scope.end);
    scope.tiles.map(value, IotaOp::create(builder, op->getLoc(),
                                          getTileType(value.getType()), Value(),
                                          IntegerAttr(),
                                          buildOrigin(iota.getDim(), scope))
                               .getResult());
  } else if (auto mask = dyn_cast<MaskOp>(op)) {
    scope.tiles.map(value, tileMask(mask, scope));
  } else if (auto centre = dyn_cast<CentreOp>(op)) {
    scope.tiles.map(value, tileCentre(centre, scope));
  } else {
    SmallVector<Value> operands;
    if (!isa<tensor::EmptyOp>(op))
      for (Value operand : op->getOperands())
        operands.push_back(getTile(operand, scope));
    scope.tiles.map(op->getResults(),
                    cloneForTile(op, operands, scope)->getResults());
  }
  return scope.tiles.lookup(value);
}

/// Which indices of a tile are inside their dimension. Null if all always are.
Value Tiler::testPadding(IotaOp iota, Scope &scope) {
  int64_t size = iota.getExpectedSize();
  int64_t tile = sizes.at(iota.getDim());
  if (!leads.contains(iota.getDim()) &&
      (iota.getSize() ? tile == 1 : size > 0 && size % tile == 0))
    return nullptr;
  Value indices = getTile(iota, scope);
  KernelBuilder builder(kernel, sizes, scope.end);
  return builder.compare(arith::CmpIPredicate::slt, indices,
                         builder.getSize(iota));
}

/// Which indices of an aligned tile are not ahead of their dimension.
Value Tiler::testLead(IotaOp iota, Scope &scope) {
  Value indices = getTile(iota, scope);
  KernelBuilder builder(kernel, sizes, scope.end);
  return builder.compare(arith::CmpIPredicate::sge, indices,
                         Integer(builder, 0));
}

/// Padding adds to the mask's conditions.
Value Tiler::tileMask(MaskOp mask, Scope &scope) {
  Value value = getTile(mask.getValue(), scope);
  auto conditions = llvm::map_to_vector(
      mask.getConditions(), [&](Value each) { return getTile(each, scope); });
  for (Value along : mask.getAlong()) {
    auto iota = along.getDefiningOp<IotaOp>();
    if (Value isReal = testPadding(iota, scope))
      conditions.push_back(isReal);
    if (leads.contains(iota.getDim()))
      conditions.push_back(testLead(iota, scope));
  }
  Type type = getTileType(mask.getType());
  if (conditions.empty() && value.getType() == type)
    return value;
  OpBuilder builder(scope.end);
  return MaskOp::create(builder, mask.getLoc(), type, value, conditions,
                        ValueRange(), mask.getFill());
}

/// `value - maximum`, which is never NaN for a maximum of minus infinity.
static Value subtractMaximum(KernelBuilder &builder, Value value,
                             Value maximum) {
  Type type = getElementTypeOrSelf(maximum);
  Value isEmpty = builder.compare(arith::CmpFPredicate::OEQ, maximum,
                                  builder.getConstant(type, -INFINITY));
  Value offset = builder.apply<arith::SelectOp>(
      {isEmpty, builder.getConstant(type, 0), maximum});
  return builder.apply<arith::SubFOp>({value, offset});
}

Value Tiler::tileCentre(CentreOp centre, Scope &scope) {
  Value scores = getTile(centre.getScores(), scope);
  Value maximum;
  for (Scope *each = &scope; each && !maximum; each = each->parent)
    maximum = each->running.lookupOrNull(centre.getMaximum());
  if (!maximum)
    maximum = getTile(centre.getMaximum(), scope);
  KernelBuilder builder(kernel, sizes, scope.end);
  return subtractMaximum(builder, scores, maximum);
}

SmallVector<Value> Tiler::buildLoops(ArrayRef<StringAttr> dims,
                                     ValueRange inits, Scope &scope,
                                     BodyFn body) {
  if (dims.empty())
    return body(scope, inits);
  StringAttr dim = dims.front();
  if (fitsOneTile(dim))
    return buildLoops(dims.drop_front(), inits, scope, body);

  KernelBuilder builder(kernel, sizes, scope.end);
  Value zero = arith::ConstantIntOp::create(builder, 0, 64);
  Value size = builder.getSize(whole.getIota(dim));
  if (Value lead = leads.lookup(dim))
    size = Integer(builder, size) + lead;
  Value step = arith::ConstantIntOp::create(builder, sizes.at(dim), 64);
  auto loop = scf::ForOp::create(
      builder, zero, size, step, inits,
      [](OpBuilder &nested, Location loc, Value, ValueRange carried) {
        scf::YieldOp::create(nested, loc, carried);
      });
  llvm::SaveAndRestore<Operation *> hoistBeforeLoop(scope.end, loop);
  Scope inner(&scope, loop.getBody()->getTerminator());
  inner.origins[dim] = loop.getInductionVar();
  if (isScanned(dim) && scans.front().getReverse() && open.empty()) {
    builder.setInsertionPoint(inner.end);
    Integer last = (Integer(builder, size) - 1) / step * step;
    inner.origins[dim] = last - loop.getInductionVar();
  }
  SmallVector<Value> yielded =
      buildLoops(dims.drop_front(), loop.getRegionIterArgs(), inner, body);
  inner.end->setOperands(yielded);
  return loop.getResults();
}

/// The reductions that can run in one loop with `reduction`, itself included.
SmallVector<Operation *> Tiler::findLoopMates(Operation *reduction,
                                              Scope &scope) {
  SmallVector<Operation *> group{reduction};
  Dims dims = getReducedDims(reduction);
  if (llvm::all_of(dims, [&](StringAttr dim) { return fitsOneTile(dim); }))
    return group;
  for (Operation *other : order.getReductions()) {
    auto needs = [&](Operation *op) {
      return other == op || order.waitsFor(other, op) ||
             llvm::any_of(order.getCentres(other), [&](CentreOp centre) {
               return llvm::is_contained(open,
                                         centre.getMaximum().getDefiningOp());
             });
    };
    auto conflicts = [&](Operation *member) {
      return needs(member) || order.waitsFor(member, other);
    };
    Value result = other->getResult(0);
    if (getReducedDims(other) == dims && findHome(result, scope) == &scope &&
        !scope.tiles.contains(result) && llvm::none_of(open, needs) &&
        llvm::none_of(group, conflicts))
      group.push_back(other);
  }
  llvm::sort(group,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return group;
}

/// `writes` share the loops.
void Tiler::tileReductions(ArrayRef<Operation *> group, Scope &scope,
                           ArrayRef<WriteOp> writes) {
  SmallVector<Value> inits, results;
  for (Operation *op : group) {
    for (Value init : cast<linalg::LinalgOp>(op).getDpsInits())
      inits.push_back(getTile(init, scope));
    llvm::append_range(results, op->getResults());
  }
  llvm::append_range(open, group);
  SmallVector<Value> tiles =
      buildLoops(getReducedDims(group.front()), inits, scope,
                 [&](Scope &inner, ValueRange states) {
                   for (Scope *loop = &inner; loop != &scope && writes.empty();
                        loop = loop->parent)
                     permitSkipping(group, *loop);
                   SmallVector<Value> next = buildStep(group, states, inner);
                   tileWrites(writes, inner);
                   return next;
                 });
  open.pop_back_n(group.size());
  scope.tiles.map(results, tiles);
}

/// Merges one tile of terms into each reduction's state.
SmallVector<Value> Tiler::buildStep(ArrayRef<Operation *> group,
                                    ValueRange states, Scope &scope) {
  SmallVector<Value> updated;
  IRMapping previous;
  for (Operation *op : group) {
    auto operands =
        llvm::map_to_vector(cast<linalg::LinalgOp>(op).getDpsInputs(),
                            [&](Value input) { return getTile(input, scope); });
    llvm::append_range(operands,
                       states.slice(updated.size(), op->getNumResults()));
    previous.map(op->getResult(0), operands.back());

    for (CentreOp centre : order.getCentres(op)) {
      Value before = previous.lookupOrNull(centre.getMaximum());
      if (!before)
        continue;
      KernelBuilder builder(kernel, sizes, scope.end);
      Value drop = subtractMaximum(builder, before,
                                   scope.running.lookup(centre.getMaximum()));
      Value rate = builder.getConstant(getElementTypeOrSelf(drop),
                                       centre.getRate().convertToDouble());
      Value repair = builder.apply<math::ExpOp>(
          builder.apply<arith::MulFOp>({drop, rate}));
      operands.back() = builder.apply<arith::MulFOp>({operands.back(), repair});
    }
    llvm::append_range(updated,
                       cloneForTile(op, operands, scope)->getResults());
    scope.running.map(op->getResult(0), updated.back());
  }
  return updated;
}

/// Marks the conditions without which no reduction of the group has a term.
void Tiler::permitSkipping(ArrayRef<Operation *> group, Scope &scope) {
  std::optional<SetVector<Value>> common;
  for (Operation *op : group) {
    // These terms are zero wherever the maximum has none.
    if (llvm::any_of(order.getCentres(op), [&](CentreOp centre) {
          return llvm::is_contained(group, centre.getMaximum().getDefiningOp());
        }))
      continue;
    SetVector<Value> own;
    for (Value input : cast<linalg::LinalgOp>(op).getDpsInputs())
      if (auto mask = input.getDefiningOp<MaskOp>())
        own.insert_range(mask.getConditions());
    if (common)
      own.remove_if([&](Value each) { return !common->contains(each); });
    common = std::move(own);
  }
  SmallVector<Value> needed;
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.omitBlockArguments = true;
  for (Value condition : common.value_or(SetVector<Value>())) {
    if (!findHome(condition, scope))
      continue;
    needed.push_back(getTile(condition, scope));
    (void)getBackwardSlice(condition, &slice, options);
  }
  // A padded row reads bounds of zero, which must not lengthen the loop.
  for (StringAttr dim : getDims(group.front()->getResult(0)))
    if (sizes.at(dim) > 1 && llvm::any_of(slice, [&](Operation *op) {
          return isa<ReadOp>(op) && hasDim(op->getResult(0), dim);
        }))
      if (Value isReal = testPadding(whole.getIota(dim), *scope.parent))
        needed.push_back(isReal);
  OpBuilder builder(scope.end);
  for (Value tile : needed)
    SkipUnlessOp::create(builder, tile.getLoc(), tile);
}

void Tiler::tileWrites(ArrayRef<WriteOp> writes, Scope &scope) {
  for (WriteOp write : writes) {
    auto operands = llvm::map_to_vector(
        write->getOperands(), [&](Value each) { return getTile(each, scope); });
    cloneForTile(write, operands, scope);
  }
}

/// Lets writes share their loops with reductions that they do not wait for, so
/// that what both need is read once.
bool Tiler::tryCarryReductions(ArrayRef<StringAttr> loops,
                               ArrayRef<WriteOp> writes, Scope &item) {
  for (Operation *reduction : order.getReductions()) {
    Dims dims = getReducedDims(reduction);
    llvm::erase_if(dims, [&](StringAttr dim) { return fitsOneTile(dim); });
    Value result = reduction->getResult(0);
    if (loops.empty() || !scans.empty() || !llvm::equal(dims, loops) ||
        !findHome(result, item) || item.tiles.contains(result))
      continue;
    SmallVector<Operation *> group = findLoopMates(reduction, item);
    if (llvm::any_of(group, [&](Operation *member) {
          return !order.getCentres(member).empty() ||
                 llvm::any_of(writes, [&](WriteOp write) {
                   return order.waitsFor(write, member) ||
                          !order.getCentres(write).empty();
                 });
        }))
      return false;
    tileReductions(group, item, writes);
    return true;
  }
  return false;
}

/// Writes along the scanned dimension, each tile starting from the totals of
/// the one before.
void Tiler::carryScans(ArrayRef<WriteOp> writes, Scope &scope) {
  auto carried = llvm::filter_to_vector(scans, [&](ScanOp scan) {
    return findHome(scan.getInits().front(), scope);
  });
  SmallVector<Value> inits;
  for (ScanOp scan : carried)
    for (Value init : scan.getInits())
      inits.push_back(getTile(init, scope));
  auto buildTile = [&](Scope &inner, ValueRange states) {
    SmallVector<Value> totals;
    for (ScanOp scan : carried) {
      auto operands = llvm::map_to_vector(
          scan.getInputs(), [&](Value each) { return getTile(each, inner); });
      llvm::append_range(operands,
                         states.slice(totals.size(), scan.getInits().size()));
      auto tile = cast<ScanOp>(cloneForTile(scan, operands, inner));
      inner.tiles.map(scan.getPrefixes(), tile.getPrefixes());
      llvm::append_range(totals, tile.getTotals());
    }
    tileWrites(writes, inner);
    return totals;
  };
  buildLoops(scans.front().getDimAttr(), inits, scope, buildTile);
}

void Tiler::run(ArrayRef<StringAttr> serial) {
  auto writes = llvm::to_vector(kernel.getOps<WriteOp>());
  Dims grid = whole.unite(writes.front().getSubscripts());
  auto getWrittenDims = [&](WriteOp write) {
    return whole.unite(write->getOperands());
  };
  llvm::erase_if(grid, [&](StringAttr dim) {
    return fitsOneTile(dim) || llvm::is_contained(serial, dim) ||
           isScanned(dim) || llvm::any_of(writes, [&](WriteOp write) {
             return !llvm::is_contained(getWrittenDims(write), dim);
           });
  });

  KernelBuilder builder(kernel);
  auto getTileSize = [&](StringAttr dim) -> Value {
    return arith::ConstantIntOp::create(builder, sizes.at(dim), 64);
  };
  SmallVector<OpFoldResult> counts;
  for (StringAttr dim : grid) {
    Value size = Integer(builder, builder.getSize(whole.getIota(dim))) +
                 getLongestLead(dim);
    counts.push_back(getAsOpFoldResult(builder.createOrFold<arith::IndexCastOp>(
        builder.getIndexType(),
        builder.createOrFold<arith::CeilDivUIOp>(size, getTileSize(dim)))));
  }
  auto items = scf::ForallOp::create(builder, counts, ValueRange(),
                                     /*mapping=*/std::nullopt);
  items->setAttr(kWorkDimsAttrName, OverAttr::get(kernel.getContext(), grid));

  Scope item(nullptr, items.getTerminator());
  builder.setInsertionPoint(item.end);
  for (IotaOp iota : kernel.getOps<IotaOp>())
    if (fitsOneTile(iota.getDim()))
      item.origins[iota.getDim()] =
          arith::ConstantIntOp::create(builder, 0, 64);
  for (auto [dim, index] : llvm::zip(grid, items.getInductionVars())) {
    Value number =
        arith::IndexCastOp::create(builder, builder.getI64Type(), index);
    item.origins[dim] =
        arith::MulIOp::create(builder, number, getTileSize(dim));
  }

  findLeads(grid, item);

  llvm::MapVector<Attribute, SmallVector<WriteOp>> nests;
  for (WriteOp write : writes) {
    Dims loops = getWrittenDims(write);
    llvm::erase_if(loops,
                   [&](StringAttr dim) { return item.origins.contains(dim); });
    nests[OverAttr::get(kernel.getContext(), loops)].push_back(write);
  }
  nests.remove_if([&](auto &nest) {
    return tryCarryReductions(cast<OverAttr>(nest.first).getDims(), nest.second,
                              item);
  });
  for (auto &[loops, members] : nests) {
    ArrayRef<StringAttr> all = cast<OverAttr>(loops).getDims();
    auto outer = llvm::filter_to_vector(
        all, [&](StringAttr dim) { return !isScanned(dim); });
    buildLoops(outer, {}, item, [&](Scope &scope, ValueRange) {
      if (outer.size() < all.size())
        carryScans(members, scope);
      else
        tileWrites(members, scope);
      return SmallVector<Value>();
    });
  }
}

void mlir::kgen::tileKernel(KernelOp kernel, const TileSizes &sizes,
                            ArrayRef<StringAttr> serial,
                            const TileSizes &alignments) {
  // Scalars depend on no index, and stay where they are.
  SmallVector<Operation *> untiled;
  for (Operation &op : kernel.getOps())
    if (isa<WriteOp>(op) || isa<TensorType>(op.getResult(0).getType()))
      untiled.push_back(&op);
  Tiler(kernel, sizes, alignments, untiled).run(serial);
  for (Operation *op : llvm::reverse(untiled))
    op->erase();
}
