#include "KGen/Measure/Analysis.h"

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/KGen/Transforms/StaticRanges.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

/// Runs passes that cannot fail on a definition whose sizes are resolved.
static void transform(ModuleOp module, std::unique_ptr<Pass> pass) {
  // The compiler reports the same warnings.
  ScopedDiagnosticHandler silence(
      module.getContext(), [](Diagnostic &diagnostic) {
        return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
      });
  PassManager passes(module.getContext());
  passes.addPass(std::move(pass));
  passes.addPass(createCSEPass());
  if (failed(passes.run(module)))
    llvm::reportFatalInternalError("the definition's sizes are not resolved");
}

OwningOpRef<ModuleOp> fixSizes(ModuleOp definition) {
  OwningOpRef<ModuleOp> fixed = definition.clone();
  fixed->walk([](AxisOp axis) { axis.setDynamic(false); });
  transform(*fixed, createSpecialize());
  return fixed;
}

OwningOpRef<ModuleOp> isolateReductions(ModuleOp fixed) {
  OwningOpRef<ModuleOp> isolated = fixed.clone();
  transform(*isolated, createIsolateReductions());
  return isolated;
}

static double getBytes(RankedTensorType type, double elements) {
  return elements * std::max(1U, type.getElementTypeBitWidth() / 8);
}

static double countElements(RankedTensorType type) {
  return static_cast<double>(type.getNumElements());
}

static double countSent(ScatterOp scatter) {
  return countEvaluations(scatter.getStatement().getBody());
}

static double getLeastTraffic(ModuleOp isolated) {
  double bytes = 0;
  isolated.walk([&](InputOp input) {
    double reads = 0;
    for (Operation *user : input->getUsers())
      if (auto scatter = dyn_cast<ScatterOp>(user))
        reads += scatter.assigns() ? 0 : countSent(scatter);
      else
        reads += countEvaluations(user->getBlock());
    RankedTensorType type = input.getType();
    bytes += getBytes(type, std::min(reads, countElements(type)));
  });
  isolated.walk([&](OutputOp output) {
    RankedTensorType type = output.getValue().getType();
    double writes = countElements(type);
    if (auto scatter = output.getValue().getDefiningOp<ScatterOp>();
        scatter && scatter.getBase().getDefiningOp<InputOp>())
      writes = std::min(writes, countSent(scatter));
    bytes += getBytes(type, writes);
  });
  return bytes;
}

static bool isFloatArithmetic(Operation *op) {
  return op->getNumResults() == 1 &&
         isa<FloatType>(op->getResult(0).getType()) &&
         !isa<ScalarOp, LoadOp, EarlierOp, SendOp, ConvertOp, arith::ConstantOp,
              arith::SelectOp>(op);
}

/// A scan evaluates each of its terms once.
static double countFloatOperations(ModuleOp fixed) {
  OwningOpRef<ModuleOp> formed = fixed.clone();
  transform(*formed, createOutlineReductionsPass());
  transform(*formed, createFormScansPass());
  double operations = 0;
  formed->walk([&](Operation *op) {
    auto statement = op->getParentOfType<StatementOp>();
    if (!isFloatArithmetic(op))
      return;
    auto reduce = dyn_cast<ReduceOp>(op);
    Block *block = reduce ? reduce.getBody() : op->getBlock();
    double count = countEvaluations(block);
    if (auto scan = statement ? matchScan(statement) : std::nullopt)
      count /=
          static_cast<double>(std::max<int64_t>(getStaticRange(scan->n), 1));
    operations += count;
  });
  return operations;
}

Cost getCost(ModuleOp fixed) {
  OwningOpRef<ModuleOp> isolated = isolateReductions(fixed);
  Cost cost{.bytes = getLeastTraffic(*isolated)};
  double mostTerms = 0;
  isolated->walk([&](ReduceOp reduce) {
    SmallVector<Factor> factors = getFactors(reduce);
    if (factors.empty())
      return;
    double count = countEvaluations(reduce.getBody());
    cost.flops += 2 * count;
    if (count <= mostTerms)
      return;
    mostTerms = count;
    // A computed operand is rounded to the type of the stored one.
    cost.operandBits = 0;
    for (const Factor &factor : factors)
      if (factor.input)
        cost.operandBits =
            std::max(cost.operandBits, factor.type.getIntOrFloatBitWidth());
  });
  if (cost.flops == 0)
    cost.flops = countFloatOperations(fixed);
  return cost;
}

/// What a CPU spends on `op`, in units of about a third of a nanosecond.
static double getInstructions(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return 0;
  if (isa<math::MathDialect>(op->getDialect()) || isa<UniformOp>(op))
    return 40;
  if (auto yield = dyn_cast<YieldOp>(op)) {
    // An element is also stored, fetched by the host and compared.
    auto reduce = dyn_cast<ReduceOp>(yield->getParentOp());
    return !reduce || reduce.getCombiner() == Combiner::LogSumExp ? 80 : 1;
  }
  auto load = dyn_cast<LoadOp>(op);
  if (load && op->getBlock()->getNumArguments() > 0 &&
      !load.getSubscripts().empty()) {
    // Stepping through an outer dimension misses the cache.
    Value innermost = op->getBlock()->getArguments().back();
    if (llvm::is_contained(load.getSubscripts().drop_back(), innermost))
      return 12;
  }
  return 1;
}

PlainCost getPlainCost(ModuleOp isolated) {
  PlainCost cost;
  isolated.walk([&](ArgSortOp sort) {
    constexpr double instructionsPerKey = 4000, listsInMemory = 12;
    cost.instructions += instructionsPerKey * countElements(sort.getType());
    cost.bytes += 8 * listsInMemory * countElements(sort.getType());
  });
  isolated.walk([&](ScatterOp scatter) {
    cost.bytes += 8 * countElements(scatter.getType());
  });
  isolated.walk([&](StatementOp statement) {
    cost.bytes += 8 * countEvaluations(statement.getBody());
    statement.getBody()->walk([&](Operation *op) {
      cost.instructions +=
          getInstructions(op) * countEvaluations(op->getBlock());
    });
  });
  return cost;
}

} // namespace kgen
