// Walks a kernel's loops, reductions and stores in order. Everything else is
// pure, and is computed when one of those asks for it.

#include "Evaluator.h"
#include "KGen/Conversion/KernelFunction.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "Reduce.h"
#include "Scan.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::kgen {
#define GEN_PASS_DEF_CONVERTTILETOVECTORPASS
#include "KGen/Conversion/Passes.h.inc"
} // namespace mlir::kgen

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

static LogicalResult checkConvertible(Operation *op) {
  if (!Evaluator::canEvaluate(op) &&
      !isa<BlockIdOp, ScanOp, MergedOp, tile::ReduceOp, StoreOp, tile::YieldOp,
           scf::ForOp, scf::YieldOp>(op))
    return op->emitOpError("cannot run on the CPU");
  for (Type type : op->getResultTypes())
    if (auto tile = dyn_cast<RankedTensorType>(type);
        tile && tile.getNumElements() > kMostTileElements)
      return emitError(op->getLoc())
             << "a tile has " << tile.getNumElements()
             << " elements, but the CPU takes at most " << kMostTileElements
             << "; use smaller tiles";
  return success();
}

/// Scores each dimension by the elements that are contiguous along it, with
/// far more weight for those in inner loops.
static DenseMap<StringAttr, double> scoreDims(KernelOp kernel) {
  constexpr double kAssumedTripCount = 16;
  DenseMap<StringAttr, double> scores;
  ProgressionAnalysis progressions;
  kernel.walk([&](Operation *op) {
    if (!isa<tile::LoadOp, StoreOp>(op))
      return;
    Value value = isa<StoreOp>(op) ? op->getOperand(0) : op->getResult(0);
    double weight = 1;
    for (Operation *loop = op->getParentOp(); loop != kernel;
         loop = loop->getParentOp())
      weight *= kAssumedTripCount;
    for (StringAttr dim : getDims(value))
      if (getContiguousSteps(op, dim, progressions))
        scores[dim] +=
            weight * cast<ShapedType>(value.getType()).getNumElements();
  });
  return scores;
}

/// The last parameters are the block's number and the count of blocks.
static LLVM::LLVMFuncOp declare(KernelOp kernel) {
  Type i32 = IntegerType::get(kernel.getContext(), 32);
  return declareKernelFunction(kernel, /*addressSpace=*/0, {i32, i32});
}

namespace {

class KernelConverter {
public:
  explicit KernelConverter(KernelOp kernel)
      : kernel(kernel), function(declare(kernel)), scores(scoreDims(kernel)) {}

  void convert() {
    enter(kernel.getBody(), &function.getBody().front());
    ImplicitLocOpBuilder builder =
        evaluator.getBuilder(kernel.getBody(), kernel.getLoc());
    bindKernelArguments(
        builder, kernel, function,
        [&](Value argument, Value scalar) {
          evaluator.set(argument, Row(), scalar);
        },
        [&](Value argument, Memory memory) {
          evaluator.setMemory(argument, std::move(memory));
        });
    convertOps(*kernel.getBody());
    LLVM::ReturnOp::create(builder, ValueRange());
    kernel.erase();
  }

private:
  /// The best of a tile's dimensions to make vectors along; the longest among
  /// equals. Null for a scalar.
  StringAttr getVectorDim(Value tile) const {
    ArrayRef<StringAttr> dims = getDims(tile);
    auto rank = [&](StringAttr dim) {
      return std::pair(scores.lookup(dim), getTileSize(tile.getType(), dim));
    };
    const auto *best = llvm::max_element(
        dims, [&](StringAttr a, StringAttr b) { return rank(a) < rank(b); });
    return dims.empty() ? nullptr : *best;
  }

  SmallVector<Row> getBestRows(Value tile) const {
    return getRows(tile.getType(), getVectorDim(tile));
  }

  ImplicitLocOpBuilder getBuilder(Operation *op) const {
    return evaluator.getBuilder(op->getBlock(), op->getLoc());
  }

  /// Sends the code of `source` to the end of `destination`.
  void enter(Block *source, Block *destination) {
    evaluator.setInsertionPoint(source, {destination, destination->end()});
  }

  void convertOps(Block &block) {
    for (Operation &op : block)
      TypeSwitch<Operation *>(&op)
          .Case<BlockIdOp, tile::LoadOp, StoreOp, scf::ForOp>(
              [&](auto op) { emit(op); })
          .Case([&](ScanOp scan) {
            emitScan(scan, getVectorDim(scan.getInputs().front()), evaluator);
          })
          .Case([&](tile::ReduceOp reduce) {
            emitReduce(reduce, getVectorDim(reduce.getInputs().front()),
                       evaluator);
          });
  }

  void emit(BlockIdOp op) {
    ImplicitLocOpBuilder builder = getBuilder(op);
    Value number = function.getArguments().drop_back().back();
    evaluator.set(op, Row(),
                  arith::ExtUIOp::create(builder, op.getType(), number));
  }

  /// What the kernel overwrites cannot wait to be asked for.
  void emit(tile::LoadOp op) {
    if (llvm::none_of(op.getMemory().getUsers(), llvm::IsaPred<StoreOp>))
      return;
    ImplicitLocOpBuilder builder = getBuilder(op);
    unflatten(op.getValue(), flatten(builder, op.getValue()));
  }

  void emit(StoreOp op) {
    ImplicitLocOpBuilder builder = getBuilder(op);
    if (op.getAtomic()) {
      for (const Row &element : getRows(op.getValue().getType(), nullptr))
        emitAtomicStore(builder, *evaluator.getAccess(op, element),
                        *op.getAtomic(), evaluator.get(op.getValue(), element));
      return;
    }
    for (const Row &row : getBestRows(op.getValue())) {
      Value value = evaluator.getWhole(builder, op.getValue(), row);
      if (std::optional<Access> access = evaluator.getAccess(op, row)) {
        emitStore(builder, *access, value);
        continue;
      }
      for (int64_t lane :
           llvm::seq(getTileSize(op.getValue().getType(), row.along)))
        emitStore(builder, *evaluator.getAccess(op, row.getElement(lane)),
                  builder.createOrFold<vector::ExtractOp>(value, lane));
    }
  }

  /// Each tile that the loop carries becomes its rows.
  void emit(scf::ForOp op) {
    ImplicitLocOpBuilder builder = getBuilder(op);
    auto scalar = [&](Value value) { return evaluator.get(value, Row()); };
    SmallVector<Value> inits = flatten(builder, op.getInitArgs());
    auto loop = scf::ForOp::create(
        builder, scalar(op.getLowerBound()), scalar(op.getUpperBound()),
        scalar(op.getStep()), inits,
        [](OpBuilder &, Location, Value, ValueRange) {}, op.getUnsignedCmp());

    // What the body needs from outside is computed before the loop.
    evaluator.setInsertionPoint(op->getBlock(),
                                {loop->getBlock(), loop->getIterator()});
    enter(op.getBody(), loop.getBody());
    evaluator.set(op.getInductionVar(), Row(), loop.getInductionVar());
    unflatten(op.getRegionIterArgs(), loop.getRegionIterArgs());
    convertOps(*op.getBody());
    ImplicitLocOpBuilder end = getBuilder(op.getBody()->getTerminator());
    scf::YieldOp::create(end, flatten(end, op.getYieldedValues()));

    enter(op->getBlock(), loop->getBlock());
    unflatten(op.getResults(), loop.getResults());
  }

  SmallVector<Value> flatten(ImplicitLocOpBuilder &builder, ValueRange tiles) {
    SmallVector<Value> rows;
    for (Value tile : tiles)
      for (const Row &row : getBestRows(tile))
        rows.push_back(evaluator.getWhole(builder, tile, row));
    return rows;
  }

  void unflatten(ValueRange tiles, ValueRange rows) {
    auto next = rows.begin();
    for (Value tile : tiles)
      for (const Row &row : getBestRows(tile))
        evaluator.set(tile, row, *next++);
  }

  KernelOp kernel;
  LLVM::LLVMFuncOp function;
  DenseMap<StringAttr, double> scores;
  Evaluator evaluator;
};

struct ConvertTileToVectorPass
    : mlir::kgen::impl::ConvertTileToVectorPassBase<ConvertTileToVectorPass> {
  void runOnOperation() override {
    for (KernelOp kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>())) {
      if (!kernel.getGrid()) {
        kernel.emitOpError("needs a grid");
        return signalPassFailure();
      }
      WalkResult check = kernel.getBody()->walk(
          [](Operation *op) { return WalkResult(checkConvertible(op)); });
      if (check.wasInterrupted())
        return signalPassFailure();
      KernelConverter(kernel).convert();
    }
  }
};

} // namespace
