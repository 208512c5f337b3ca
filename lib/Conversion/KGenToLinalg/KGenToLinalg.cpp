// Builds each kernel by evaluating its statements on whole tensors of indices.
// Fusion is substitution: a statement that is not stored yet is evaluated at
// the subscripts with which it is read.

#include "Combiners.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "Recurrences.h"
#include "Scatters.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"
#include <map>

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTKGENTOLINALGPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// One dimension of a tensor in memory.
using Site = std::pair<Value, unsigned>;

class KernelEmitter {
public:
  /// `stored` maps the statements of earlier kernels to their tensors.
  KernelEmitter(KernelOp kernel, IRMapping &stored)
      : builder(kernel), kernel(kernel), stored(stored) {}

  /// Fills the kernel, and launches it where `host` points.
  void emit(ArrayRef<StatementOp> members, OpBuilder &host);

private:
  Value evaluate(StatementOp statement, ValueRange indices);
  void evaluateBody(Block &body, IRMapping &values,
                    const std::optional<Recurrence> &recurrence = {});
  Value write(StatementOp statement, ValueRange indices, Value value,
              OpBuilder &host);
  Value evaluateLoad(LoadOp load, ValueRange subscripts);
  Value evaluateReduction(ReduceOp reduction, IRMapping &values,
                          ValueRange freeIndices);
  std::optional<Scan> findScan(ReduceOp reduction, const IRMapping &values);
  Value lookup(Value value, const IRMapping &values);
  Value import(Value hostValue);
  bool isInlined(Value tensor) const {
    return tensor.getDefiningOp<StatementOp>() && !stored.contains(tensor);
  }

  const DenseSet<Site> &getSites(Value index);
  Value addDim(BlockArgument index);
  Value findDim(BlockArgument index, ArrayRef<StringAttr> taken);

  struct Dim {
    Value size;
    DenseSet<Site> sites;
  };

  KernelBuilder builder;
  KernelOp kernel;
  IRMapping &stored;
  /// How many reductions are being evaluated.
  int depth = 0;
  SmallVector<Value> launchArguments;
  /// For each scatter's statement, the subscripts that it sends to.
  DenseMap<Operation *, SmallVector<Value>> places;
  DenseMap<Value, Value> imported;
  llvm::MapVector<Value, Dim> dims;
  std::map<void *, DenseSet<Site>> sites;
  DenseMap<Value, SmallVector<std::pair<SmallVector<Value>, Value>>> instances;
};

} // namespace

Value KernelEmitter::import(Value hostValue) {
  Value &inside = imported[hostValue];
  if (inside)
    return inside;
  if (auto constant = hostValue.getDefiningOp<arith::ConstantOp>())
    return inside = builder.clone(*constant)->getResult(0);
  launchArguments.push_back(stored.lookupOrDefault(hostValue));
  return inside = kernel.getBody()->addArgument(
             getKernelArgumentType(hostValue.getType()), hostValue.getLoc());
}

Value KernelEmitter::lookup(Value value, const IRMapping &values) {
  return values.contains(value) ? values.lookup(value) : import(value);
}

/// The dimensions in memory that an index moves along.
const DenseSet<Site> &KernelEmitter::getSites(Value index) {
  auto [entry, isNew] = sites.try_emplace(index.getAsOpaquePointer());
  DenseSet<Site> &found = entry->second;
  if (!isNew)
    return found;
  for (OpOperand &use : index.getUses()) {
    Operation *user = use.getOwner();
    if (auto load = dyn_cast<LoadOp>(user)) {
      unsigned position = use.getOperandNumber() - 1;
      if (isInlined(load.getSource()))
        found.insert_range(getSites(load.getSource()
                                        .getDefiningOp<StatementOp>()
                                        .getBody()
                                        ->getArgument(position)));
      else
        found.insert({load.getSource(), position});
    } else if (user->getNumResults() == 1 &&
               user->getResult(0).getType().isInteger(64)) {
      found.insert_range(getSites(user->getResult(0)));
    }
  }
  return found;
}

Value KernelEmitter::addDim(BlockArgument index) {
  auto names =
      index.getOwner()->getParentOp()->getAttrOfType<ArrayAttr>("indices");
  Value size = getIndexSize(index);
  OpFoldResult extent = getAsOpFoldResult(size);
  Value iota = builder.addDim(cast<StringAttr>(names[index.getArgNumber()]),
                              isa<Value>(extent) ? import(size) : extent,
                              getExpectedSize(size));
  if (isOpenSize(size))
    iota.getDefiningOp()->setAttr(kOpenAttrName, builder.getUnitAttr());
  dims[iota] = {size, getSites(index)};
  return iota;
}

/// Whether a reduction is short, and has a load that varies with every index
/// around it. It then reuses nothing, and is no product of matrices.
static bool isShortDot(Operation *reduction, BlockArgument index) {
  constexpr int64_t kLongest = 512;
  if (getConstantIntValue(getIndexSize(index)).value_or(INT64_MAX) > kLongest)
    return false;
  SetVector<Operation *> loads;
  getForwardSlice(Value(index), &loads);
  for (Value outer : reduction->getBlock()->getArguments()) {
    // Neighbours that a division maps to one element share it.
    SetVector<Operation *> varying;
    getForwardSlice(outer, &varying, {[](Operation *op) {
                      return !isa<ReduceOp, FloorDivOp>(op);
                    }});
    loads.remove_if([&](Operation *op) { return !varying.contains(op); });
  }
  return llvm::any_of(loads, llvm::IsaPred<LoadOp>);
}

/// Indices that walk the same memory share a dimension, so that they can share
/// their loads and their loop: the `j` of a softmax's sum becomes its `n`. A
/// dot product for each term of another sum shares any that is as long, so that
/// the threads of a row of values also take a row of keys.
Value KernelEmitter::findDim(BlockArgument index, ArrayRef<StringAttr> taken) {
  // Its loop ends only where all the reductions in it agree.
  if (isOpenSize(getIndexSize(index)))
    return addDim(index);
  const DenseSet<Site> &own = getSites(index);
  bool takesAny =
      own.empty() ||
      (depth > 0 && isShortDot(index.getOwner()->getParentOp(), index));
  for (auto &[iota, dim] : llvm::reverse(dims)) {
    if (dim.size != getIndexSize(index) ||
        llvm::is_contained(taken, getDims(iota).front()) ||
        (!takesAny && llvm::none_of(own, [&](Site site) {
          return dim.sites.contains(site);
        })))
      continue;
    dim.sites.insert_range(own);
    return iota;
  }
  return addDim(index);
}

/// A scan needs its index to run along the whole of a dimension, alone.
std::optional<Scan> KernelEmitter::findScan(ReduceOp reduction,
                                            const IRMapping &values) {
  auto statement = dyn_cast<StatementOp>(reduction->getParentOp());
  std::optional<Scan> scan = statement ? matchScan(statement) : std::nullopt;
  if (!scan)
    return std::nullopt;
  auto *dim = dims.find(values.lookup(scan->n));
  if (dim == dims.end() || dim->second.size != getIndexSize(scan->n) ||
      llvm::count_if(statement.getBody()->getArguments(), [&](Value index) {
        return hasDim(values.lookup(index), getDims(dim->first).front());
      }) > 1)
    return std::nullopt;
  dim->second.sites.insert_range(getSites(scan->j));
  return scan;
}

Value KernelEmitter::evaluateReduction(ReduceOp reduction, IRMapping &values,
                                       ValueRange freeIndices) {
  Dims taken = builder.unite(freeIndices);
  ReductionTerms terms;
  terms.scan = findScan(reduction, values);
  for (BlockArgument index : reduction.getBody()->getArguments()) {
    terms.along.push_back(terms.scan && index == terms.scan->j
                              ? values.lookup(terms.scan->n)
                              : findDim(index, taken));
    taken.push_back(getDims(terms.along.back()).front());
    values.map(index, terms.along.back());
  }
  ++depth;
  evaluateBody(*reduction.getBody(), values);
  --depth;
  auto yield = cast<YieldOp>(reduction.getBody()->getTerminator());
  terms.value = lookup(yield.getValue(), values);
  if (Value filter = terms.scan ? terms.scan->filter : yield.getFilter())
    splitConjunction(lookup(filter, values), terms.conditions);
  builder.setLoc(reduction.getLoc());
  return buildReduction(builder, reduction.getCombiner(), terms);
}

Value KernelEmitter::evaluateLoad(LoadOp load, ValueRange subscripts) {
  Value source = load.getSource();
  auto statement = source.getDefiningOp<StatementOp>();
  if (!isInlined(source)) {
    Value read = builder.read(import(source), subscripts);
    if (statement && !isOutput(statement))
      read.getDefiningOp()->setAttr(kMayRoundAttrName, builder.getUnitAttr());
    return read;
  }
  Value value = evaluate(statement, subscripts);
  for (auto [position, subscript] : llvm::enumerate(subscripts)) {
    if (isPlainSubscript(load, position))
      continue;
    Value isInside = builder.compare(arith::CmpIPredicate::ult, subscript,
                                     import(statement.getSizes()[position]));
    // Stored types, such as ui8, have no constants of their own.
    Value zero = builder.convert(builder.getConstant(builder.getI64Type(), 0),
                                 load.getType());
    value = builder.apply<arith::SelectOp>({isInside, value, zero});
  }
  return value;
}

void KernelEmitter::evaluateBody(Block &body, IRMapping &values,
                                 const std::optional<Recurrence> &recurrence) {
  auto lookupAll = [&](ValueRange range) {
    return llvm::map_to_vector(
        range, [&](Value value) { return lookup(value, values); });
  };
  for (Operation &op : body.without_terminator()) {
    if (recurrence && recurrence->feeds(op))
      continue;
    builder.setLoc(op.getLoc());
    Value result;
    if (auto send = dyn_cast<SendOp>(op)) {
      places[body.getParentOp()] = lookupAll(send.getSubscripts());
      result = lookup(send.getValue(), values);
    } else if (auto load = dyn_cast<LoadOp>(op)) {
      result = evaluateLoad(load, lookupAll(load.getSubscripts()));
    } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
      result =
          evaluateReduction(reduction, values, lookupAll(body.getArguments()));
    } else {
      result =
          builder.map(lookupAll(op.getOperands()), op.getResult(0).getType(),
                      [&](ImplicitLocOpBuilder &nested, ValueRange elements) {
                        Operation *clone = nested.clone(op);
                        clone->setOperands(elements);
                        return clone->getResult(0);
                      });
    }
    values.map(op.getResult(0), result);
  }
}

Value KernelEmitter::evaluate(StatementOp statement, ValueRange indices) {
  for (auto &[known, value] : instances[statement])
    if (llvm::equal(known, indices))
      return value;
  IRMapping values;
  values.map(statement.getBody()->getArguments(), indices);
  Block &body = *statement.getBody();
  std::optional<Recurrence> recurrence = Recurrence::match(statement);
  evaluateBody(body, values, recurrence);
  auto lookupOwn = [&](Value value) { return lookup(value, values); };
  Value value = recurrence
                    ? buildRecurrence(builder, {body, *recurrence, lookupOwn})
                    : lookupOwn(body.back().getOperand(0));
  instances[statement].emplace_back(indices, value);
  return value;
}

/// The tensor that holds a stored statement's elements.
static Value getStoredTensor(StatementOp statement) {
  ScatterOp scatter = getScatter(statement);
  return scatter ? scatter.getResult() : statement.getResult();
}

/// Gives the launch's destination.
Value KernelEmitter::write(StatementOp statement, ValueRange indices,
                           Value value, OpBuilder &host) {
  Location loc = statement.getLoc();
  builder.setLoc(loc);
  Value memory = kernel.getBody()->addArgument(
      getKernelArgumentType(getStoredTensor(statement).getType()), loc);
  ScatterOp scatter = getScatter(statement);
  if (!scatter) {
    WriteOp::create(builder, value, memory, indices);
    return AllocOp::create(host, loc, statement.getType(),
                           statement.getSizes());
  }
  buildScatter(builder, scatter, {value, places[statement], indices},
               readsBase(scatter) ? import(scatter.getBase()) : Value(),
               memory);
  return stored.lookupOrDefault(scatter.getBase());
}

void KernelEmitter::emit(ArrayRef<StatementOp> members, OpBuilder &host) {
  // Statements share the dimensions with which their shapes start, or end.
  auto isColumns = [](StatementOp each) {
    return each->hasAttr(kColumnsAttrName);
  };
  auto statements = llvm::filter_to_vector(members, std::not_fn(isColumns));
  llvm::copy_if(members, std::back_inserter(statements), isColumns);
  SmallVector<SmallVector<Value>> indices;
  for (StatementOp statement : statements) {
    SmallVector<Value> &own = indices.emplace_back();
    for (BlockArgument index : statement.getBody()->getArguments()) {
      size_t position = index.getArgNumber();
      if (isColumns(statement))
        position =
            llvm::max_element(
                indices, [](auto &a, auto &b) { return a.size() < b.size(); })
                ->size() -
            1;
      auto *shared = llvm::find_if(indices, [&](ArrayRef<Value> other) {
        return other.size() > position &&
               dims[other[position]].size == getIndexSize(index);
      });
      own.push_back(shared == indices.end() ? addDim(index)
                                            : (*shared)[position]);
      dims[own.back()].sites.insert_range(getSites(index));
    }
  }
  SmallVector<Value> values;
  for (auto [statement, own] : llvm::zip(statements, indices))
    values.push_back(evaluate(statement, own));

  // All arguments come before the destinations.
  for (StatementOp statement : statements)
    if (ScatterOp scatter = getScatter(statement);
        scatter && readsBase(scatter))
      import(scatter.getBase());

  SmallVector<Value> destinations;
  for (auto [statement, own, value] : llvm::zip(statements, indices, values))
    destinations.push_back(write(statement, own, value, host));
  auto launch = LaunchOp::create(
      host, kernel.getLoc(), TypeRange(ValueRange(destinations)),
      kernel.getSymName(), launchArguments, destinations);
  for (auto [statement, result] : llvm::zip(statements, launch.getResults()))
    stored.map(getStoredTensor(statement), result);
}

/// A name that is safe in PTX and in C, whatever the user called the operator.
static std::string getKernelName(OperatorOp op, size_t number) {
  std::string name = op.getName().take_front(64).str();
  for (char &letter : name)
    letter = llvm::isAlnum(letter) ? letter : '_';
  if (name.empty() || !llvm::isAlpha(name.front()))
    name.insert(0, "kernel_");
  return name + "_" + std::to_string(number);
}

static LogicalResult convert(OperatorOp op) {
  if (auto sorts = op.getOps<ArgSortOp>(); !sorts.empty())
    return (*sorts.begin())
        .emitOpError("must be expanded; run kgen-expand-sorts first");
  auto statements = llvm::to_vector(op.getOps<StatementOp>());
  std::map<int64_t, SmallVector<StatementOp>> kernels;
  for (StatementOp statement : statements) {
    if (auto number = statement->getAttrOfType<IntegerAttr>(kKernelAttrName))
      kernels[number.getInt()].push_back(statement);
    else if (isOutput(statement))
      return statement.emitOpError(
          "is an output that no kernel stores; run kgen-form-kernels first");
  }

  OpBuilder symbols(op.getContext());
  symbols.setInsertionPointAfter(op);
  auto host = OpBuilder::atBlockEnd(op.getBody());
  IRMapping stored;
  for (auto &[number, members] : kernels) {
    // It waits among the launches for `convert-kgen-to-loops`.
    if (needsPlainLoops(members.front())) {
      host.clone(*members.front(), stored)->removeAttr(kKernelAttrName);
      continue;
    }
    auto kernel = KernelOp::create(symbols, members.back().getLoc(),
                                   getKernelName(op, number), GridAttr());
    kernel.getBodyRegion().emplaceBlock();
    KernelEmitter(kernel, stored).emit(members, host);
  }

  for (OutputOp output : llvm::to_vector(op.getOps<OutputOp>())) {
    output.getValueMutable().assign(stored.lookupOrDefault(output.getValue()));
    output->moveBefore(op.getBody(), op.getBody()->end());
  }
  for (StatementOp statement : llvm::reverse(statements)) {
    if (ScatterOp scatter = getScatter(statement))
      scatter.erase();
    statement.erase();
  }
  IRRewriter rewriter(op);
  for (OpenSizeOp open : llvm::to_vector(op.getOps<OpenSizeOp>())) {
    rewriter.setInsertionPoint(open);
    // Only the statements that are left still need to know.
    rewriter.replaceUsesWithIf(
        open,
        arith::ConstantIntOp::create(rewriter, open.getLoc(), LinearForm::kFar,
                                     64),
        [](OpOperand &use) { return !isa<ReduceOp>(use.getOwner()); });
    if (open.use_empty())
      open.erase();
  }
  return success();
}

namespace {
struct ConvertKGenToLinalg
    : mlir::kgen::impl::ConvertKGenToLinalgPassBase<ConvertKGenToLinalg> {
  void runOnOperation() override {
    for (OperatorOp op : llvm::to_vector(getOperation().getOps<OperatorOp>()))
      if (failed(convert(op)))
        return signalPassFailure();
  }
};
} // namespace
