// Derives each output's tolerance from the definition alone, so that the
// compiler has no say in how it is judged.

#include "Contraction.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Measure/Analysis.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

constexpr double narrowProductTolerance = 1e-3;

static bool isFloatOfWidth(Type type, unsigned width) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() == width;
}

/// A float8 value is judged before its rounding, as a float32 value.
static double getTolerance(Type type) {
  if (!isa<FloatType>(type))
    return 0;
  if (type.isF64())
    return 1e-11;
  if (type.isF16())
    return 0x1p-9;
  return type.isBF16() ? 0x1p-6 : 1e-4;
}

double getContractionTolerance(ReduceOp reduce) {
  SmallVector<Factor> factors = getFactors(reduce);
  double tolerance = 0;
  for (const Factor &factor : factors) {
    if (factor.type.isTF32() || isFloatOfWidth(factor.type, 8))
      tolerance = std::max(tolerance, narrowProductTolerance);
    bool otherIsComputed =
        factors.size() > 2 || llvm::any_of(factors, [&](const Factor &other) {
          return &other != &factor && !other.input;
        });
    if (otherIsComputed && isFloatOfWidth(factor.type, 16))
      tolerance = std::max(tolerance, getTolerance(factor.type));
  }
  return tolerance;
}

/// The tolerance that `op` brings to all that depends on it.
static double getOwnTolerance(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return getContractionTolerance(reduce);
  // A computed value that is nearly a tie may round either way.
  auto convert = dyn_cast<ConvertOp>(op);
  if (convert && !Factor(convert.getValue()).input)
    return getTolerance(convert.getType());
  return 0;
}

std::vector<double> getTolerances(ModuleOp fixed) {
  std::vector<double> tolerances;
  DenseMap<Operation *, double> inherited;
  fixed.walk([&](Operation *op) {
    double tolerance = std::max(inherited.lookup(op), getOwnTolerance(op));
    for (Value operand : op->getOperands())
      tolerance =
          std::max(tolerance, inherited.lookup(operand.getDefiningOp()));
    inherited[isa<YieldOp>(op) ? op->getParentOp() : op] = tolerance;

    if (auto output = dyn_cast<OutputOp>(op)) {
      double own = getTolerance(output.getValue().getType().getElementType());
      tolerances.push_back(own == 0 ? 0 : std::max(own, tolerance));
    }
  });
  return tolerances;
}

} // namespace kgen
