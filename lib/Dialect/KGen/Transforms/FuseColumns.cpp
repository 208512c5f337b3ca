// A backward pass reduces one matrix along its rows and along its columns. A
// block that walks some rows can carry its share of the columns' results, so
// the matrix is read once.

#include "FormedKernel.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_FUSECOLUMNSPASS
#include "KGen/Dialect/KGen/Transforms/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;

/// With fewer rows, the blocks' states outweigh the second read.
constexpr double kFewestRows = 2048;
/// A block's registers hold a row this long, beside the columns' states.
constexpr int64_t kLongestRow = 8192;
constexpr int64_t kMostReductions = 8;

namespace {

/// A matrix whose rows may have several indices.
struct Matrix {
  ValueRange getRows() const { return shape.drop_back(); }
  ValueRange getColumns() const { return shape.take_back(); }

  /// Whether a statement gives elements, or reduces each row.
  bool goesByRows(StatementOp statement) const;
  bool goesByColumns(StatementOp statement) const;

  ValueRange shape;
};

} // namespace

static bool reduces(StatementOp statement, ValueRange kept, ValueRange along) {
  ReduceOp reduction = getReduction(statement);
  return !reduction ||
         (llvm::equal(statement.getSizes(), kept) &&
          llvm::equal(reduction.getSizes(), along) && !matchScan(statement));
}

bool Matrix::goesByRows(StatementOp statement) const {
  return reduces(statement, getRows(), getColumns());
}

bool Matrix::goesByColumns(StatementOp statement) const {
  return reduces(statement, getColumns(), getRows());
}

static Matrix getMatrix(const FormedKernel &kernel) {
  StatementOp widest =
      *llvm::max_element(kernel.stored, [](StatementOp a, StatementOp b) {
        return a.getSizes().size() < b.getSizes().size();
      });
  return {widest.getSizes()};
}

static bool canFuse(const FormedKernel &rows, const FormedKernel &columns) {
  Matrix matrix = getMatrix(rows);
  if (matrix.shape.size() < 2 ||
      getExpectedCount(matrix.getRows()) < kFewestRows)
    return false;
  SmallVector<StatementOp> across = rows.collectStatements();
  SmallVector<StatementOp> down = columns.collectStatements();
  int64_t perRow = llvm::count_if(across, getReduction);
  int64_t perColumn = llvm::count_if(down, getReduction);
  if (perColumn == 0 || perRow + perColumn > kMostReductions ||
      (perRow > 0 &&
       getConstantIntValue(matrix.shape.back()).value_or(INT64_MAX) >
           kLongestRow))
    return false;

  SetVector<Value> used = rows.collectTensors();
  auto isByRows = [&](StatementOp each) {
    return matrix.goesByRows(each) && !each->hasAttr(kColumnsAttrName) &&
           (!llvm::is_contained(rows.stored, each) ||
            each.getSizes().size() >= matrix.getRows().size());
  };
  auto isByColumns = [&](StatementOp each) {
    return matrix.goesByColumns(each) &&
           (!llvm::is_contained(columns.stored, each) ||
            (llvm::equal(each.getSizes(), matrix.getColumns()) &&
             !used.contains(each)));
  };
  auto isShared = [&](Value tensor) {
    return used.contains(tensor) &&
           llvm::equal(getTensorSizes(tensor), matrix.shape);
  };
  return llvm::all_of(across, isByRows) && llvm::all_of(down, isByColumns) &&
         llvm::any_of(columns.collectTensors(), isShared);
}

/// A row's statistic that was stored for the two kernels to share no longer
/// needs to be.
static void inlineStatistics(FormedKernel &fused,
                             MutableArrayRef<FormedKernel> all) {
  Matrix matrix = getMatrix(fused);
  for (Value tensor : fused.collectTensors()) {
    auto statistic = tensor.getDefiningOp<StatementOp>();
    if (!statistic || !statistic->hasAttr(kKernelAttrName) ||
        !llvm::equal(statistic.getSizes(), matrix.getRows()) ||
        getConstantIntValue(matrix.shape.back()).value_or(INT64_MAX) >
            kLongestRow)
      continue;
    FormedKernel rest = fused;
    llvm::erase(rest.stored, statistic);
    if (!isPrivate(statistic, rest, all) ||
        !llvm::all_of(
            FormedKernel{{statistic}}.collectStatements(),
            [&](StatementOp each) { return matrix.goesByRows(each); }))
      continue;
    statistic->removeAttr(kKernelAttrName);
    for (FormedKernel &kernel : all)
      llvm::erase(kernel.stored, statistic);
  }
}

static void fuseColumns(OperatorOp op) {
  if (hasDependentElements(op))
    return;
  SmallVector<FormedKernel> kernels = collectKernels(op);
  Builder builder(op.getContext());
  for (size_t later = 1; later < kernels.size(); ++later) {
    FormedKernel &first = kernels[later - 1], &second = kernels[later];
    if (first.stored.empty() || second.stored.empty())
      continue;
    bool isSecond = canFuse(first, second);
    if (!isSecond && !canFuse(second, first))
      continue;
    for (StatementOp statement : (isSecond ? second : first).stored)
      statement->setAttr(kColumnsAttrName, builder.getUnitAttr());
    llvm::append_range(second.stored, std::exchange(first.stored, {}));
    inlineStatistics(second, kernels);
  }
  numberKernels(kernels);
}

namespace {
struct FuseColumns : mlir::kgen::impl::FuseColumnsPassBase<FuseColumns> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<OperatorOp>(), fuseColumns);
  }
};
} // namespace
