// Splits the operands of float32 products that are large enough to pay for it.

#include "Heuristics.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/FloatPieces.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Precision.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"

using namespace mlir;
using namespace mlir::kgen;

/// What the pieces cost, in products that tensor cores must take over to save
/// as much time: for the launches, and for each piece that is written and read.
constexpr double kProductsToStart = 1 << 26;
constexpr double kProductsPerPiece = 24;
constexpr double kMostPieces = 1LL << 32;

static double countAllocated(ModuleOp module) {
  double elements = 0;
  module.walk(
      [&](AllocOp alloc) { elements += getExpectedCount(alloc.getSizes()); });
  return elements;
}

/// Whether an operand is a window with too few channels for TMA. Threads would
/// gather each of its pieces, which takes longer than multiplying it whole.
static bool hasFewChannels(linalg::ContractOp op, const KernelFacts &facts) {
  constexpr double kLeastChannels = 16;
  Dims summed = getReducedDims(op);
  return llvm::any_of(op.getInputs(), [&](Value operand) {
    ReadOp read = getMaskedRead(operand);
    if (!read)
      return false;
    Dims channels = summed;
    for (Value subscript : read.getSubscripts())
      if (llvm::any_of(getDims(subscript), [&](StringAttr dim) {
            return !llvm::is_contained(summed, dim);
          }))
        llvm::erase_if(channels,
                       [&](StringAttr dim) { return hasDim(subscript, dim); });
    return channels.size() < summed.size() &&
           facts.count(channels) < kLeastChannels;
  });
}

bool mlir::kgen::shouldSplitFloats(KernelOp kernel, const Target &target) {
  if (!target.isGpu || !canSplitFloats(kernel))
    return false;
  KernelFacts facts(kernel);
  double products = 0;
  for (linalg::ContractOp op : facts.contractions)
    if (!keepsTolerance(op) && !hasFewChannels(op, facts))
      products += facts.count(getReducedDims(op)) *
                  facts.count(getDims(op.getResult(0)));
  if (products <= kProductsToStart)
    return false;

  auto module = kernel->getParentOfType<ModuleOp>();
  OwningOpRef<ModuleOp> trial = module.clone();
  auto split = trial->lookupSymbol<KernelOp>(kernel.getName());
  if (failed(splitFloats(split, [&] { return kernel.emitError(); })))
    return false;
  double pieces = countAllocated(*trial) - countAllocated(module);
  return pieces <= kMostPieces &&
         products > kProductsToStart + kProductsPerPiece * pieces &&
         chooseSchedule(split, target).tensorCores;
}
