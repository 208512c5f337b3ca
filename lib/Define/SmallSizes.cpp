#include "SmallSizes.h"

#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Transforms/SizeTable.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Measure/Analysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen;

namespace kgen {

constexpr double mostCheapBytes = 512e6;
/// Enough to find a multiple of any usual block of quantized values.
constexpr int64_t mostSizesTried = 1100;

static std::optional<SizeTable>
computeSizes(OperatorOp op, const DenseMap<Value, int64_t> &axes) {
  return SizeTable::compute(op, axes, [](Location, const Twine &) {});
}

static bool dividesEvenly(Operation *op, const SizeTable &sizes) {
  if (!isa<FloorDivOp, ModOp>(op))
    return false;
  std::optional<int64_t> dividend = sizes.lookup(op->getOperand(0));
  std::optional<int64_t> divisor = sizes.lookup(op->getOperand(1));
  return dividend && divisor > 0 && *dividend % *divisor == 0;
}

static bool isAlike(OperatorOp op, const SizeTable &before,
                    const SizeTable &after) {
  auto compare = [&](Operation *nested) {
    if (dividesEvenly(nested, before) != dividesEvenly(nested, after))
      return WalkResult::interrupt();
    for (Value result : nested->getResults())
      if (std::optional<int64_t> size = before.lookup(result);
          size > 0 && after.lookup(result) < std::min<int64_t>(*size, 2))
        return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return !op.walk(compare).wasInterrupted();
}

/// Gives the axis the smallest fitting size from `least` on.
static void shrink(AxisOp axis, int64_t least) {
  auto op = axis->getParentOfType<OperatorOp>();
  SizeTable before = *computeSizes(op, DenseMap<Value, int64_t>());
  int64_t end = std::min<int64_t>(axis.getSize(), least + mostSizesTried);
  for (int64_t size = least; size < end; ++size)
    if (std::optional<SizeTable> after = computeSizes(op, {{axis, size}});
        after && isAlike(op, before, *after))
      return axis.setSize(size);
}

/// Such an axis is in no reduction and no arithmetic, so its size changes the
/// value of no element.
static bool isBatch(AxisOp axis) {
  return llvm::all_of(axis->getUsers(), [](Operation *user) {
    return isa<InputOp, StatementOp, SameSizeOp>(user);
  });
}

/// The largest number below `limit` that a statement adds to an index or
/// compares with one, such as the width of a window.
static int64_t getLargestOffset(OperatorOp op, int64_t limit) {
  SizeTable sizes = *computeSizes(op, DenseMap<Value, int64_t>());
  int64_t largest = 0;
  op.walk([&](Operation *nested) {
    if (isa<arith::AddIOp, arith::SubIOp, arith::CmpIOp>(nested) &&
        nested->getParentOp() != op)
      for (Value operand : nested->getOperands())
        if (int64_t size = sizes.lookup(operand).value_or(0); size < limit)
          largest = std::max(largest, size);
  });
  return largest;
}

static SmallVector<AxisOp> getAxes(ModuleOp definition) {
  return llvm::to_vector(
      (*definition.getOps<OperatorOp>().begin()).getOps<AxisOp>());
}

bool isCheap(ModuleOp definition, double instructions) {
  PlainCost cost = getPlainCost(*isolateReductions(*fixSizes(definition)));
  Signature signature = llvm::cantFail(resolveSizes(definition)).signature;
  for (const TensorSpec &input : signature.inputs)
    cost.bytes += static_cast<double>(llvm::cantFail(input.getByteSize({})));
  return cost.instructions <= instructions && cost.bytes <= mostCheapBytes;
}

void shrinkForCheck(ModuleOp definition, double instructions) {
  SmallVector<AxisOp> axes = getAxes(definition);
  if (isCheap(definition, instructions))
    return;
  for (bool batchesOnly : {true, false})
    for (int64_t least : {1027, 259, 67, 19, 2})
      for (auto [position, axis] : llvm::enumerate(axes)) {
        if (batchesOnly && !isBatch(axis))
          continue;
        auto size = static_cast<int64_t>(axis.getSize());
        // An axis inside a window would hide the window's width.
        int64_t offset =
            isBatch(axis)
                ? 0
                : getLargestOffset(axis->getParentOfType<OperatorOp>(), size);
        // Sizes that differ show if two axes are swapped.
        shrink(axis, offset + least + static_cast<int64_t>(position));
        if (std::cmp_less(axis.getSize(), size) &&
            isCheap(definition, instructions))
          return;
      }
}

/// Whether it is the last dimension of one of the inputs of the highest rank.
static bool isInnermost(AxisOp axis) {
  size_t rank = 0;
  auto inputs = axis->getParentOfType<OperatorOp>().getOps<InputOp>();
  for (InputOp input : inputs)
    rank = std::max(rank, input.getSizes().size());
  return rank > 0 && llvm::any_of(inputs, [&](InputOp input) {
           return input.getSizes().size() == rank &&
                  input.getSizes().back() == axis;
         });
}

void shrinkForExample(ModuleOp definition) {
  // An axis may have to wait for one that divides it.
  for (int pass = 0; pass < 2; ++pass)
    for (AxisOp axis : getAxes(definition))
      if (axis.getSize() > 4 || isBatch(axis))
        shrink(axis, isInnermost(axis) ? 4 : 2);
}

std::string describeSizes(ModuleOp definition) {
  SmallVector<std::string> sizes;
  for (const AxisSize &axis : llvm::cantFail(resolveSizes(definition)).axes)
    sizes.push_back(axis.name + "=" + std::to_string(axis.size));
  return llvm::join(sizes, " ");
}

} // namespace kgen
