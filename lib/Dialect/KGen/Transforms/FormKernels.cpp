// Decides which statements are stored, and by which kernel. Any other statement
// is recomputed wherever it is read. That is always right, so everything here
// is a matter of profit.

#include "FormedKernel.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/IR/RangeOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/KernelBuilder.h"
#include "KGen/Dialect/KGen/Utils/LinearForm.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/Remarks.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Dialect/KGen/Utils/StatementBuilder.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "RoundedStatements.h"
#include "StatementCost.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// Bounds on recomputation, which keep the code linear in the definition.
constexpr size_t kMaxInstances = 16;
constexpr size_t kMaxKernelOps = 2000;
/// Each reduction takes registers and shared memory, and its loop may repeat
/// all the ops before it.
constexpr size_t kMaxKernelReductions = 12;

/// The most columns that one tile of a product covers.
constexpr double kProductColumns = 256;

/// Work that one block finishes about as soon as another launch would start.
constexpr double kSmallWork = 1 << 16;

/// Rows enough to keep a GPU busy.
constexpr double kManyRows = 64;

/// What an index of a statement stands for in a kernel: the number of one of
/// the kernel's output dimensions, or one of these.
constexpr int kReduced = -1;
constexpr int kComputed = -2;

/// One evaluation of a statement inside a kernel.
struct Instance {
  SmallVector<int> indices;
  /// How many reduction indices are in scope where it is read.
  int64_t depth = 0;
  /// Whether it decides where a reduction's loop starts or ends.
  bool isBound = false;

  int64_t countReduced() const { return llvm::count(indices, kReduced); }
  uint64_t getReducedBits() const {
    uint64_t bits = 0;
    for (auto [position, index] : llvm::enumerate(indices))
      bits |= uint64_t{index == kReduced} << position;
    return bits;
  }
  bool isComputed() const { return llvm::is_contained(indices, kComputed); }
};

struct Kernel {
  SmallVector<StatementOp> stored;
  SmallVector<Value> shape;
  /// The output dimensions that all its reductions vary with. Only these can be
  /// dealt out to blocks without repeating a reduction.
  llvm::SmallBitVector rows;
  DenseMap<Value, SmallVector<Instance>> reads;
  bool hasProduct = false;
  /// The terms of its largest reduction.
  double work = 0;
  std::optional<Scan> scan;
  size_t ops = 0;
  size_t reductions = 0;
  SmallVector<ScatterOp> scatters;
  /// The bases of its own scatters, and of those that run before it.
  SmallVector<Value> overwritten;
  /// It is a recurrence that plain loops evaluate, from memory alone.
  bool isPlain = false;

  double count(const llvm::SmallBitVector &dims) const {
    double product = 1;
    for (int dim : dims.set_bits())
      product *= getExpectedCount(shape[dim]);
    return product;
  }
};

class KernelFormer {
public:
  LogicalResult run(OperatorOp op);

private:
  LogicalResult place(ArrayRef<StatementOp> statements, bool explains);
  bool tryInline(StatementOp statement);
  LogicalResult mustInline(StatementOp statement);
  bool tryJoin(StatementOp statement, Kernel &kernel);
  std::optional<llvm::SmallBitVector>
  getRowsIfInlined(StatementOp statement, const Kernel &kernel,
                   ArrayRef<Instance> instances);
  void add(StatementOp statement, Kernel &kernel,
           SmallVector<Instance> instances);

  /// Keeps the first reason why the current statement found no place.
  std::nullopt_t refuse(StringRef reason) {
    refusal = refusal.empty() ? reason : refusal;
    return std::nullopt;
  }

  StringRef refusal;
  DenseMap<Value, StatementCost> costs;
  /// Statements that start a kernel, and why. They cost their readers nothing.
  DenseMap<Value, StringRef> settled;
  /// Last to run first.
  std::vector<Kernel> kernels;
};

} // namespace

/// A recurrence counts as a scan of its steps, if a scan can carry it.
static std::optional<Scan> findScan(StatementOp statement) {
  std::optional<Recurrence> recurrence = Recurrence::match(statement);
  if (!recurrence || !recurrence->isScan())
    return matchScan(statement);
  BlockArgument step = recurrence->getStep();
  return Scan{step, step, /*reverse=*/false, /*exclusive=*/false, {}};
}

/// Whether one tile covers every index on which the instances differ, so that
/// they can share one evaluation.
static bool differWithinTile(StatementOp statement,
                             ArrayRef<Instance> instances) {
  for (auto [position, size] : llvm::enumerate(statement.getSizes()))
    for (const Instance &instance : instances)
      if (instance.indices[position] != instances.front().indices[position] &&
          getExpectedCount(size) > kProductColumns)
        return false;
  return true;
}

static Instance getStoredInstance(StatementOp statement) {
  return {llvm::to_vector(llvm::seq<int>(statement.getSizes().size()))};
}

/// A scan is carried through the loop that stores the kernel's outputs, so it
/// can be read only at their indices, and that loop has one direction.
static bool canCarry(const Kernel &kernel, StatementOp statement,
                     const Scan &scan, ArrayRef<Instance> instances) {
  return !kernel.hasProduct && instances.size() == 1 &&
         instances.front().indices == getStoredInstance(statement).indices &&
         statement.getSizes().size() == kernel.shape.size() &&
         (!kernel.scan ||
          (kernel.scan->n.getArgNumber() == scan.n.getArgNumber() &&
           kernel.scan->reverse == scan.reverse));
}

/// Why scatters or plain loops keep a statement out of a kernel, or nothing.
static StringRef findConflict(StatementOp statement, const StatementCost &cost,
                              const Kernel &kernel) {
  if (kernel.isPlain || needsPlainLoops(statement))
    return "a recurrence in plain loops shares its kernel with nothing";
  if (llvm::any_of(kernel.overwritten,
                   [&](Value base) { return cost.sources.contains(base); }))
    return "it needs values that a scatter overwrites";
  if (!kernel.scatters.empty() && (cost.isProduct || findScan(statement)))
    return "a scatter takes no products or scans along";
  // Only the plainest schedules write each element exactly once.
  if (cost.reduces && llvm::any_of(kernel.scatters, [](ScatterOp scatter) {
        return !scatter.assigns() && !scatter.getDistinct();
      }))
    return "a scatter that adds atomically takes no reductions along";
  return {};
}

/// Gives nothing if inlining would repeat a reduction, or starve the grid.
std::optional<llvm::SmallBitVector>
KernelFormer::getRowsIfInlined(StatementOp statement, const Kernel &kernel,
                               ArrayRef<Instance> instances) {
  const StatementCost &cost = costs.at(statement);
  if (StringRef conflict = findConflict(statement, cost, kernel);
      !conflict.empty())
    return refuse(conflict);
  if (instances.size() > kMaxInstances ||
      kernel.ops + cost.ops * instances.size() > kMaxKernelOps)
    return refuse("recomputing it would make too much code");
  if (!cost.reduces)
    return kernel.rows;
  if (llvm::any_of(instances,
                   [](const Instance &each) { return each.isBound; }))
    return refuse("it bounds a loop, and so must be known beforehand");
  if (std::optional<Scan> scan = findScan(statement);
      scan && !canCarry(kernel, statement, *scan, instances))
    return refuse("the loop over a reader's outputs cannot carry its scan");
  if (kernel.scan && cost.isProduct)
    return refuse("a scan would keep its product from the tensor cores");
  if (getReduction(statement) &&
      kernel.reductions + instances.size() > kMaxKernelReductions)
    return refuse("a reader has too many reductions");

  llvm::SmallBitVector rows = kernel.rows;
  bool isNested = false;
  for (const Instance &instance : instances) {
    int64_t reduced = instance.countReduced();
    if (instance.isComputed() || (reduced > 0 && reduced != instance.depth))
      return refuse("its reduction would be repeated wherever it is read");
    if ((reduced > 0 && cost.followsProduct) ||
        (cost.sides && !(cost.sides & ~instance.getReducedBits())))
      return refuse("tensor cores need one side of its product to stay rows");
    isNested |= reduced > 0;
    for (int dim : kernel.rows.set_bits())
      if (!llvm::is_contained(instance.indices, dim))
        rows.reset(dim);
  }
  if (cost.isProduct && !differWithinTile(statement, instances))
    return refuse("its product is read at places that no one tile covers");
  // However few the rows, the schedule can split the reductions. That leaves
  // the merge to write the other dimensions, so they must be short.
  // But a scan's lines are never split.
  bool feedsScan =
      kernel.scan && getReduction(statement) && !matchScan(statement);
  if (!feedsScan &&
      (kernel.count(~rows) <= kProductColumns ||
       (!isNested && kernel.count(rows) == kernel.count(kernel.rows))))
    return rows;
  if (isNested || cost.isProduct || kernel.hasProduct)
    return refuse("each tile of a reader's long rows would repeat it");

  // Neighbours in memory go to one warp, so they are not independent rows.
  double independent =
      kernel.count(rows) / (!rows.empty() && rows[rows.size() - 1] ? 32 : 1);
  bool isWorthwhile =
      independent >= kManyRows || std::max(cost.work, kernel.work) <=
                                      kSmallWork * std::max(independent, 1.0);
  return isWorthwhile
             ? std::optional(rows)
             : refuse("too few rows would be left to fill the machine");
}

/// The values behind the linear bounds in a reduction's filter.
static SetVector<Value> findBounds(ReduceOp reduction) {
  SmallVector<Value> conditions;
  if (reduction)
    for (Value filter : reduction.getBody()->back().getOperands().drop_front())
      splitConjunction(filter, conditions);
  SetVector<Value> bounds;
  for (Value condition : conditions)
    if (std::optional<LinearForm> form = LinearForm::match(condition);
        form &&
        llvm::any_of(reduction.getBody()->getArguments(),
                     [&](Value index) { return form->terms.contains(index); }))
      bounds.insert_range(llvm::make_first_range(form->terms));
  for (size_t next = 0; next < bounds.size(); ++next)
    if (Operation *op = bounds[next].getDefiningOp();
        op && !isa<TensorType>(bounds[next].getType()))
      bounds.insert_range(op->getOperands());
  return bounds;
}

/// Records what the instances of `statement` read.
void KernelFormer::add(StatementOp statement, Kernel &kernel,
                       SmallVector<Instance> instances) {
  const StatementCost &cost = costs.at(statement);
  kernel.ops += cost.ops * instances.size();
  kernel.reductions += getReduction(statement) ? instances.size() : 0;
  kernel.hasProduct |= cost.isProduct;
  if (ScatterOp scatter = getScatter(statement)) {
    kernel.scatters.push_back(scatter);
    for (Kernel &each : kernels)
      each.overwritten.push_back(scatter.getBase());
  }
  std::optional<Scan> scan = findScan(statement);
  if (getReduction(statement) && !scan)
    kernel.work = std::max(kernel.work, cost.work);
  if (scan) {
    kernel.scan = scan;
    kernel.rows.reset(scan->n.getArgNumber());
  }
  SetVector<Value> bounds = findBounds(getReduction(statement));
  statement.walk([&](LoadOp load) {
    auto reduction = load->getParentOfType<ReduceOp>();
    for (const Instance &reader : instances) {
      Instance read;
      read.isBound = reader.isBound || bounds.contains(load);
      read.depth =
          reader.countReduced() +
          (reduction ? std::ssize(reduction.getIndices()) - scan.has_value()
                     : 0);
      for (auto [position, subscript] : llvm::enumerate(load.getSubscripts())) {
        auto index = scan && subscript == scan->j
                         ? scan->n
                         : dyn_cast<BlockArgument>(subscript);
        read.indices.push_back(!isPlainSubscript(load, position) ? kComputed
                               : index.getOwner() == statement.getBody()
                                   ? reader.indices[index.getArgNumber()]
                                   : kReduced);
      }
      SmallVector<Instance> &known = kernel.reads[load.getSource()];
      auto *same = llvm::find_if(known, [&](const Instance &other) {
        return other.indices == read.indices;
      });
      if (same == known.end() || read.isComputed()) {
        known.push_back(std::move(read));
        continue;
      }
      same->depth = std::max(same->depth, read.depth);
      same->isBound |= read.isBound;
    }
  });
}

bool KernelFormer::tryInline(StatementOp statement) {
  SmallVector<std::pair<Kernel *, llvm::SmallBitVector>> readers;
  for (Kernel &kernel : kernels) {
    auto reads = kernel.reads.find(statement);
    if (reads == kernel.reads.end())
      continue;
    auto rows = getRowsIfInlined(statement, kernel, reads->second);
    if (!rows)
      return false;
    readers.emplace_back(&kernel, *rows);
  }
  if (readers.size() > 1 && costs.at(statement).reduces) {
    refuse("several kernels read its reduction");
    return false;
  }
  for (auto &[kernel, rows] : readers) {
    kernel->rows = rows;
    add(statement, *kernel, kernel->reads.at(statement));
  }
  return true;
}

/// No memory could hold a statement with an open size.
LogicalResult KernelFormer::mustInline(StatementOp statement) {
  for (Kernel &kernel : kernels) {
    SmallVector<Instance> instances = kernel.reads.lookup(statement);
    if (llvm::any_of(instances,
                     [](const Instance &each) { return each.isBound; }))
      return emitError(statement.getLoc(),
                       "a range's bound cannot be a reduction that uses the "
                       "index of another range with bounds from tensors");
    if (!instances.empty())
      add(statement, kernel, instances);
  }
  return success();
}

/// Statements share a kernel if they share data, and the shape of one starts
/// with the shape of the other.
bool KernelFormer::tryJoin(StatementOp statement, Kernel &kernel) {
  const StatementCost &cost = costs.at(statement);
  ValueRange shape = statement.getSizes();
  for (auto [own, other] : llvm::zip(shape, kernel.shape))
    if (own != other) {
      refuse("its shape and the next kernel's start differently");
      return false;
    }
  if (runAcross(statement, kernel.stored.front())) {
    refuse("its rows are the next kernel's columns");
    return false;
  }
  ScatterOp scatter = getScatter(statement);
  if ((scatter || !kernel.scatters.empty()) &&
      shape.size() != kernel.shape.size())
    return false;
  if (scatter &&
      (kernel.reads.contains(scatter) || kernel.hasProduct || cost.isProduct ||
       kernel.scan || (kernel.reductions > 0 && !scatter.assigns()))) {
    refuse("the next kernel reads its scatter, or cannot take one along");
    return false;
  }
  bool isRelated = llvm::any_of(kernel.stored, [&](StatementOp other) {
    const StatementCost &theirs = costs.at(other);
    return llvm::any_of(cost.sources, [&](Value source) {
      // Products that merely share an operand would crowd the registers.
      return theirs.sources.contains(source) &&
             (!cost.isProduct || costs.lookup(source).isProduct);
    });
  });
  if (!isRelated) {
    refuse("the next kernel shares no data with it, or only an operand");
    return false;
  }

  Kernel joined = kernel;
  if (shape.size() > kernel.shape.size()) {
    joined.shape = shape;
    joined.rows.resize(shape.size());
    // The narrower statements now hold up a wider grid.
    if (kernel.scan || joined.count(joined.rows) < kManyRows ||
        ((cost.isProduct || kernel.hasProduct) &&
         joined.count(~joined.rows) > kProductColumns))
      return false;
  }
  SmallVector<Instance> instances = kernel.reads.lookup(statement);
  Instance stored = getStoredInstance(statement);
  llvm::erase_if(instances, [&](const Instance &instance) {
    return instance.indices == stored.indices && !instance.isBound;
  });
  instances.push_back(stored);
  auto rows = getRowsIfInlined(statement, joined, instances);
  if (!rows || (shape.size() < kernel.shape.size() && !cost.reduces))
    return false;
  kernel = std::move(joined);
  kernel.rows = *rows;
  kernel.stored.push_back(statement);
  add(statement, kernel, instances);
  return true;
}

/// Goes backwards, so that all of a statement's readers have their places when
/// it gets its own.
LogicalResult KernelFormer::place(ArrayRef<StatementOp> statements,
                                  bool explains) {
  kernels.clear();
  for (StatementOp statement : statements) {
    StatementCost cost = measureCost(statement, costs, settled);
    costs[statement] = std::move(cost);
  }
  for (StatementOp statement : llvm::reverse(statements)) {
    if (hasOpenSize(statement)) {
      if (failed(mustInline(statement)))
        return failure();
      continue;
    }
    refusal = {};
    if (explains && needsPlainLoops(statement))
      remarkRefusal(statement.getLoc(), statement.getName(), "scan",
                    "'" + statement.getName() + "' runs in plain loops: " +
                        Recurrence::match(statement)->findObstacle());
    // Statistics that must be stored can still share one pass over their data.
    const StatementCost &cost = costs.at(statement);
    bool mayJoin = isOutput(statement) || (cost.reduces && !cost.isProduct);
    if (settled.contains(statement))
      refuse(settled.lookup(statement));
    else if ((!isOutput(statement) && tryInline(statement)) ||
             (mayJoin && !kernels.empty() &&
              tryJoin(statement, kernels.back())))
      continue;
    refuse("its size and the next kernel's suit no one grid");
    if (cost.isProduct && !explains)
      settled.try_emplace(statement, refusal);
    if (explains && !kernels.empty())
      remarkRefusal(statement.getLoc(), statement.getName(), "fusion",
                    "'" + statement.getName() +
                        "' joins no later kernel: " + refusal);
    Kernel &kernel = kernels.emplace_back();
    kernel.stored = {statement};
    kernel.isPlain = needsPlainLoops(statement);
    kernel.shape = statement.getSizes();
    kernel.rows.resize(kernel.shape.size(), true);
    add(statement, kernel, {getStoredInstance(statement)});
  }
  return success();
}

/// What a statement costs depends on which products before it are stored, and
/// that is decided after its own place. So a first round finds those.
LogicalResult KernelFormer::run(OperatorOp op) {
  auto statements = llvm::to_vector(op.getOps<StatementOp>());
  for (StatementOp statement : statements)
    if (statement->hasAttr(kStoredAttrName))
      settled[statement] = "it is a step of a sort, which many elements read";
    else if (!hasOpenSize(statement) && isReusedOperand(statement))
      settled[statement] = "a reduction uses each of its elements many times";
  if (failed(place(statements, /*explains=*/false)) ||
      failed(place(statements, /*explains=*/true)))
    return failure();

  Builder builder(op.getContext());
  for (auto [number, kernel] : llvm::enumerate(llvm::reverse(kernels)))
    for (StatementOp statement : kernel.stored) {
      statement->setAttr(kKernelAttrName, builder.getI64IntegerAttr(
                                              static_cast<int64_t>(number)));
      storeNarrow(statement);
    }
  return success();
}

namespace {
struct FormKernels : mlir::kgen::impl::FormKernelsPassBase<FormKernels> {
  void runOnOperation() override {
    for (OperatorOp op : getOperation().getOps<OperatorOp>())
      if (failed(KernelFormer().run(op)))
        return signalPassFailure();
  }
};
} // namespace
