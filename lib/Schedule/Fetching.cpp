#include "Fetching.h"

#include "KGen/Dialect/KGen/Utils/Indices.h"
#include "KGen/Dialect/KGen/Utils/Strides.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace mlir;
using namespace mlir::kgen;

static bool isLookedUp(Value subscript, StringAttr dim) {
  SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.omitBlockArguments = options.inclusive = true;
  (void)getBackwardSlice(subscript, &slice, options);
  return llvm::any_of(slice, [&](Operation *op) {
    return isa<ReadOp>(op) && hasDim(op->getResult(0), dim);
  });
}

Fetch mlir::kgen::getFetch(Value operand, StringAttr dim) {
  constexpr int64_t kSectorBits = 256, kLineBits = 1024;
  ReadOp read = getMaskedRead(operand);
  if (!read)
    return Fetch::Aligned;
  if (llvm::any_of(read.getSubscripts(),
                   [&](Value each) { return isLookedUp(each, dim); }))
    return Fetch::Gathered;
  MemRefType type = read.getSource().getType();
  int64_t row =
      type.getRank() > 1 ? getStrides(type).end()[-2] : type.getShape().back();
  if (ShapedType::isDynamic(row))
    return Fetch::Aligned;
  int64_t bits = row * type.getElementTypeBitWidth();
  if (bits % kSectorBits != 0)
    return Fetch::Straddling;
  return bits % kLineBits != 0 && bits > 4 * kLineBits ? Fetch::Offset
                                                       : Fetch::Aligned;
}

double mlir::kgen::getLineCost(Fetch fetch) {
  return fetch == Fetch::Aligned ? 1 : fetch == Fetch::Straddling ? 2.4 : 1.6;
}

double mlir::kgen::countElements(const MemoryAccess &access,
                                 const KernelFacts &facts) {
  double count = 1;
  for (auto [size, subscript] :
       llvm::zip(access.getShape(), OperandRange(access.subscripts)))
    count *= ShapedType::isDynamic(size) ? facts.count(getDims(subscript))
                                         : static_cast<double>(size);
  return count;
}

double mlir::kgen::countMemoryClocks(const KernelFacts &facts) {
  constexpr double kBytesPerClock = 1700;
  KernelOp kernel = facts.kernel;
  double bytes = 0;
  for (Value argument : kernel.getBody()->getArguments())
    if (auto type = dyn_cast<MemRefType>(argument.getType());
        type && !argument.use_empty())
      bytes +=
          countElements(*MemoryAccess::match(*argument.user_begin()), facts) *
          type.getElementTypeBitWidth() / 8;
  // A gather may touch few of its source's rows.
  double touched = 0;
  for (const AccessFacts &access : facts.accesses)
    touched += access.bytes;
  return std::min(bytes, touched) / kBytesPerClock;
}
